import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest

from muzero_jax.acting.actor import Actor, temperature
from muzero_jax.acting.config import SelfPlay
from muzero_jax.acting.evaluation import Match, RandomPlayer, elo_interval, play_episodes
from muzero_jax.acting.positions import set_up
from muzero_jax.core.types import Decision, Spec, Step, TimeStep
from muzero_jax.envs.auto_reset import AutoReset, random_legal
from muzero_jax.envs.pgx_game import PgxGame
from muzero_jax.envs.pool import Pool
from muzero_jax.envs.symmetries import board_symmetries
from muzero_jax.records.notation import NOTATIONS

KEY = jax.random.key(0)


def collect(env, steps, player=RandomPlayer(), key=KEY):
    actor = Actor(SelfPlay(steps=steps), env, player)
    return jax.device_get(
        jax.jit(lambda key: actor.collect(None, actor.init(key), key, 0)[1:])(key)
    )


@dataclasses.dataclass(frozen=True)
class Counter:
    """Four steps that pay 1 each."""

    spec = Spec((), 1, 1, 4)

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


def test_a_new_game_carries_nothing_over():
    class FirstFreeCell:
        def act(self, params, key, step, explore):
            return Decision(
                jnp.argmax(step.legal, -1).astype(jnp.int32), step.legal * 1.0, step.reward
            )

    rows, _ = collect(AutoReset(PgxGame("tic_tac_toe"), 8), 10, FirstFreeCell())
    # Whichever id pgx gives the first mover, that player wins with the seventh move.
    assert (rows.reward == [0] * 6 + [1, 0, 0, 0]).all()
    assert (rows.discount[:, :7] == [-1] * 6 + [0]).all()
    assert (rows.last == (np.arange(10) == 7)).all()
    assert rows.legal[:, 8].all()
    assert not rows.obs[:, 8].any()
    assert not rows.value[:, 8].any()  # the reward that the new game arrived with


def test_random_starts_are_varied_and_never_finished():
    rows, _ = collect(AutoReset(PgxGame("connect_four"), 64, random_start=12), 120)
    starts = rows.obs[:, 1:][rows.last[:, :-1]]
    assert set(starts.sum((1, 2, 3))) == set(range(13))
    assert not (rows.last[:, 1:] & rows.last[:, :-1]).any()


@pytest.mark.parametrize(
    "name",
    [
        "tic_tac_toe",
        "connect_four",
        "othello",
        "hex",
        "go_9x9",
        "gardner_chess",
        "chess",
        "animal_shogi",
        "shogi",
    ],
)
def test_a_game_without_observation_and_mask_plays_as_pgx_does(name):
    game, reference = PgxGame(name), pgx.make(name)
    stripped = jax.eval_shape(game.reset, KEY).game
    assert (stripped.observation, stripped.legal_action_mask) == (None, None)
    ours, theirs = jax.jit(game.step), jax.jit(reference.step)
    generator = np.random.default_rng(0)
    step, state = jax.jit(lambda: (game.reset(KEY), reference.init(KEY)))()
    for _ in range(game.spec.max_steps):
        action, mover = (
            np.int32(generator.choice(np.flatnonzero(step.legal))),
            int(state.current_player),
        )
        step, state = ours(step.game, KEY, action), theirs(state, action, KEY)
        np.testing.assert_array_equal(step.obs, state.observation)
        np.testing.assert_array_equal(step.legal, state.legal_action_mask)
        assert float(step.reward) == np.asarray(state.rewards)[mover]
        assert float(step.discount) == (
            0 if state.terminated else 1 if int(state.current_player) == mover else -1
        )
        if step.last:
            break
    assert state.terminated


@pytest.mark.parametrize(
    ("name", "count"), [("tic_tac_toe", 8), ("connect_four", 2), ("hex", 2), ("go_9x9", 8)]
)
def test_transforming_and_stepping_commute(name, count):
    game = PgxGame(name)
    symmetries = board_symmetries(name, game.spec)
    assert len(np.unique(symmetries.cells, axis=0)) == count
    step_fn = jax.jit(game.step)

    def play(actions):
        step, rows, generator = jax.jit(game.reset)(KEY), [], np.random.default_rng(1)
        for action in actions:
            action = np.int32(
                generator.choice(np.flatnonzero(step.legal)) if action is None else action
            )
            rows.append(
                Step(
                    step.obs,
                    step.legal,
                    step.last,
                    action,
                    np.eye(game.spec.num_actions)[action],
                    0,
                    0,
                    0,
                )
            )
            step = step_fn(step.game, KEY, action)
        return jax.tree.map(lambda *x: np.stack(x), *rows)

    # The second move is Go's pass, or Hex's swap.
    rows = play(
        [None, game.spec.num_actions - 1 if name in ("hex", "go_9x9") else None, None, None, None]
    )
    for index in range(count):
        turned = jax.jit(symmetries.apply)(index, rows)
        for ours, replayed in zip(turned, play(turned.action), strict=True):
            np.testing.assert_array_equal(ours, replayed)


def test_othello_is_as_symmetric_as_claimed():
    # Half of its symmetries swap the colours at the start, so compare legal moves, not whole games.
    game = PgxGame("othello")
    rows, _ = collect(AutoReset(game, 1), 20)
    turned = board_symmetries("othello", game.spec).apply(5, jax.tree.map(lambda x: x[0], rows))
    empty = ~np.asarray(turned.obs).any(-1).reshape(20, 64)
    assert empty[np.asarray(turned.legal)[:, :64]].all()
    assert np.asarray(turned.legal)[np.arange(20), turned.action].all()


def test_environments_and_seeds_play_different_games():
    env = AutoReset(PgxGame("connect_four"), 8)
    first, again, other = (
        collect(env, 20, key=jax.random.key(seed))[0].action for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert len(np.unique(np.concatenate([first, other]), axis=0)) == 16


def test_pool_episodes_end_on_their_own_row():
    rows, episodes = collect(Pool("CartPole-v1", 4), 150)
    fallen = (np.abs(rows.obs[..., 2]) > 0.2094) | (np.abs(rows.obs[..., 0]) > 2.4)
    np.testing.assert_array_equal(rows.last, fallen)
    np.testing.assert_array_equal(rows.discount[:, :-1] == 0, rows.last[:, 1:])
    np.testing.assert_array_equal(rows.reward, ~rows.last)
    assert np.abs(rows.obs[:, 1:][rows.last[:, :-1]]).max() <= 0.05
    assert episodes.score == episodes.moves
    np.testing.assert_array_equal(rows.obs, collect(Pool("CartPole-v1", 4), 150)[0].obs)
    other = collect(Pool("CartPole-v1", 4), 2, key=jax.random.key(1))[0]
    assert len(np.unique(np.concatenate([rows.obs[:, 0], other.obs[:, 0]]), axis=0)) == 8


def test_a_pools_time_limit_is_not_a_termination():
    rows, _ = collect(Pool("MountainCar-v0", 2), 203)
    assert np.flatnonzero(rows.last[0]).tolist() == [200]
    assert rows.discount.all()


def test_temperature_schedules():
    config = SelfPlay(temperature=1.0, temperature_halvings=(10, 20), sampled_moves=30)
    found = [temperature(config, jnp.int32(i), jnp.array([29, 30])).tolist() for i in (9, 10, 25)]
    assert found == [[1, 0], [0.5, 0], [0.25, 0]]


def test_a_match_alternates_sides_and_counts_distinct_games():
    class Marked:  # plays the highest free cell, and so shows which games it started
        def act(self, params, key, step, explore):
            return Decision(
                8 - jnp.argmax(step.legal[:, ::-1], -1).astype(jnp.int32),
                step.legal * 1.0,
                step.reward,
            )

    env = AutoReset(PgxGame("tic_tac_toe"), 40)
    played = jax.device_get(
        jax.jit(lambda: play_episodes(env, [Marked(), RandomPlayer()], [None] * 2, KEY))()
    )
    assert (played.moves[::2, 0] == 8).all()
    assert (played.moves[1::2, 0] != 8).sum() > 10
    lengths = (played.moves >= 0).sum(-1)
    we_moved_last = (lengths % 2 == 1) == (np.arange(40) % 2 == 0)
    decided = played.score != 0
    np.testing.assert_array_equal(played.score[decided] > 0, we_moved_last[decided])
    match = Match.of(played)
    assert match.wins + match.draws + match.losses == 40
    assert 2 < match.distinct_games == len({tuple(game) for game in played.moves})


def test_random_moves_are_legal_and_uniform():
    moves = random_legal(KEY, jnp.tile(jnp.array([False, True, False, True]), (2000, 1)))
    np.testing.assert_allclose(np.bincount(moves) / 2000, [0, 0.5, 0, 0.5], atol=0.04)


def test_go_vertices_are_read_as_gtp_writes_them():
    board = set_up(PgxGame("go_9x9"), NOTATIONS["go_9x9"], ["a9 pass J2"]).obs[0]
    assert np.argwhere(board[..., 1]).tolist() == [[0, 0], [7, 8]]  # White's view of Black


def test_elo():
    elo, low, high = elo_interval(75, 100)
    assert (elo, low, high) == pytest.approx(
        (190.8, 112.9, 268.8), abs=0.2
    )  # Wilson: 65.7% to 82.5%
    assert np.isfinite(elo_interval(40, 40)).all()
