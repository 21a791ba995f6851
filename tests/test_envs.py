import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from muzero_jax.acting.actor import Actor, temperature
from muzero_jax.acting.config import SelfPlay
from muzero_jax.acting.evaluation import play_episodes
from muzero_jax.agents.rollouts import RandomPlayer
from muzero_jax.core.actions import Actions, random_legal
from muzero_jax.core.errors import UsageError
from muzero_jax.core.support import Support
from muzero_jax.core.types import Decision, Spec, TimeStep
from muzero_jax.envs.auto_reset import AutoReset
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Board

KEY = jax.random.key(0)


def game_of(name):
    return make_task(Board(name)).game


@functools.partial(jax.jit, static_argnums=0)
def _rows_and_episodes(actor, key):
    return actor.collect(None, actor.init(key), key, 0)[1:]


def collect(env, steps, player=RandomPlayer(), key=KEY, groups=1):
    actor = Actor(SelfPlay(steps=steps, groups=groups), env, player)
    return jax.device_get(_rows_and_episodes(actor, key))


@dataclasses.dataclass(frozen=True)
class Counter:
    """Four steps that pay 1 each."""

    spec: Spec = Spec(jax.ShapeDtypeStruct((), jnp.int32), 1, 1, 4)

    def reset(self, key):
        return self.at(jnp.int32(0))

    def step(self, game, key, action):
        return self.at(game + 1)

    def at(self, time):
        return TimeStep(
            time, jnp.ones(1, bool), (time > 0) * 1.0, (time < 4) * 1.0, time == 0, time == 4, time
        )


def test_no_transition_leads_from_one_episode_into_the_next():
    rows, episodes = collect(AutoReset(Counter(), 1), 15)
    assert rows.obs[0].tolist() == [0, 1, 2, 3, 4] * 3
    assert rows.obs[~rows.last].tolist() == [0, 1, 2, 3] * 3
    assert rows.discount[~rows.last].tolist() == [1, 1, 1, 0] * 3
    assert tuple(episodes) == (3, 12, 12)


def test_a_game_is_cut_off_at_its_longest():
    rows, _ = collect(AutoReset(Counter(dataclasses.replace(Counter.spec, max_steps=2)), 1), 6)
    assert rows.last[0].tolist() == [False, False, True] * 2
    assert rows.discount.all()


def test_a_new_game_carries_nothing_over():
    class FirstFreeCell:
        def act(self, params, key, step, explore):
            return Decision(
                jnp.argmax(step.legal, -1).astype(jnp.int32), step.legal * 1.0, step.reward
            )

    rows, _ = collect(AutoReset(game_of("tic_tac_toe"), 8), 10, FirstFreeCell())
    # Whichever id pgx gives the first mover, that player wins with the seventh move.
    assert (rows.reward == [0] * 6 + [1, 0, 0, 0]).all()
    assert (rows.discount[:, :7] == [-1] * 6 + [0]).all()
    assert (rows.last == (np.arange(10) == 7)).all()
    assert rows.legal[:, 8].all()
    assert not rows.obs[:, 8].any()
    assert not rows.value[:, 8].any()  # the reward that the new game arrived with


def test_random_starts_are_varied_and_never_finished():
    rows, _ = collect(AutoReset(game_of("connect_four"), 64, random_start=12), 120)
    starts = rows.obs[:, 1:][rows.last[:, :-1]]
    assert set(starts.sum((1, 2, 3))) == set(range(13))
    assert not (rows.last[:, 1:] & rows.last[:, :-1]).any()


def test_environments_and_seeds_play_different_games():
    env = AutoReset(game_of("connect_four"), 8)
    first, again, other = (
        collect(env, 20, key=jax.random.key(seed))[0].action for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert len(np.unique(np.concatenate([first, other]), axis=0)) == 16


def test_temperature_schedules():
    config = SelfPlay(temperature=1.0, temperature_halvings=(10, 20), sampled_moves=30)
    found = [temperature(config, jnp.int32(i), jnp.array([29, 30])).tolist() for i in (9, 10, 25)]
    assert found == [[1, 0], [0.5, 0], [0.25, 0]]


def test_evaluation_goes_on_past_a_lost_life():
    class Mortal(Counter):
        def at(self, time):
            return super().at(time)._replace(discount=time % 2 * 1.0)

    played = jax.jit(lambda: play_episodes(AutoReset(Mortal(), 1), RandomPlayer(), None, KEY))()
    assert played.tolist() == [4]


def test_random_moves_are_legal_and_uniform():
    moves = random_legal(KEY, jnp.tile(jnp.array([False, True, False, True]), (2000, 1)))
    np.testing.assert_allclose(np.bincount(moves) / 2000, [0, 0.5, 0, 0.5], atol=0.04)
    legal = np.tile([False, True, True, False, True], (200, 1))
    dials = jax.jit(lambda: random_legal(KEY, legal, Actions((2, 3), (2,))))()
    assert np.unique(dials, axis=0).tolist() == [[1, 0], [1, 2]]


def test_a_game_is_refused_in_64_bit_mode():
    with jax.enable_x64(), pytest.raises(UsageError, match="Turn off jax_enable_x64"):
        game_of("connect_four")


@pytest.mark.parametrize(
    ("name", "plain", "squashed"),
    [("kuhn_poker", 2, 1), ("backgammon", 3, 2), ("leduc_holdem", 13, 3), ("2048", 2048, 47)],
)
def test_a_support_must_hold_a_games_rewards(name, plain, squashed):
    reward = make_task(Board(name)).largest_reward
    with pytest.raises(UsageError, match=f"to {plain} or more, or to {squashed} or more with"):
        Support(plain - 1, False).check_holds(reward, name)
    for support in (Support(plain, False), Support(squashed, True)):
        support.check_holds(reward, name)
        assert support.clips(np.float32([-reward, 3 * reward])).tolist() == [False, True]
