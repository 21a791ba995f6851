"""Environments that step on the host: envpool's tasks and Atari."""

import envpool
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from test_envs import KEY, collect

from muzero_jax.acting.evaluation import play_episodes
from muzero_jax.acting.observations import observed
from muzero_jax.agents.rollouts import RandomPlayer
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Decision
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Atari, Envpool, Gymnasium
from muzero_jax.envs.hosts.atari_scores import human_normalised


def test_episodes_end_on_their_own_row():
    task = make_task(Envpool("CartPole-v1"))
    rows, episodes = collect(task.env(4), 150)
    fallen = (np.abs(rows.obs[..., 2]) > 0.2094) | (np.abs(rows.obs[..., 0]) > 2.4)
    np.testing.assert_array_equal(rows.last, fallen)
    np.testing.assert_array_equal(rows.discount[:, :-1] == 0, rows.last[:, 1:])
    np.testing.assert_array_equal(rows.reward, ~rows.last)
    assert np.abs(rows.obs[:, 1:][rows.last[:, :-1]]).max() <= 0.05
    assert episodes.score == episodes.moves
    np.testing.assert_array_equal(rows.obs, collect(task.env(4), 150)[0].obs)
    other = collect(task.env(4), 2, key=jax.random.key(1))[0]
    assert len(np.unique(np.concatenate([rows.obs[:, 0], other.obs[:, 0]]), axis=0)) == 8


def test_a_time_limit_is_not_a_termination():
    rows, _ = collect(make_task(Envpool("MountainCar-v0")).env(2), 203)
    assert np.flatnonzero(rows.last[0]).tolist() == [200]
    assert rows.discount.all()


def test_the_limit_holds_for_tasks_that_have_none():
    rows, _ = collect(make_task(Envpool("CliffWalking-v0", max_steps=3)).env(2), 9)
    assert (rows.last == (np.arange(9) % 4 == 3)).all()
    assert (rows.obs[:, ::4].argmax(-1) == 36).all()
    assert not rows.reward[rows.last].any()
    assert rows.discount.all()


def test_groups_that_step_early_play_the_same_episodes():
    class Leaning:
        def act(self, params, key, step, explore):
            return Decision((step.obs[:, 2] > 0).astype(jnp.int32), step.legal * 0.5, step.reward)

    task = make_task(Envpool("CartPole-v1"))
    whole, split = (collect(task.env(6, groups=n), 80, Leaning(), groups=n)[0] for n in (1, 3))
    assert whole.last.any()
    jax.tree.map(np.testing.assert_array_equal, whole, split)


@pytest.mark.parametrize("action", [-1, 2, 100_000_000])
def test_an_action_out_of_range_never_reaches_envpool(action):
    env = make_task(Envpool("CartPole-v1")).env(1)
    state, _ = env.reset(KEY)
    with pytest.raises(Exception, match=f"from 0 to 1, not {action}"):
        jax.block_until_ready(env.step(state, KEY, jnp.array([action])))
    jax._src.dispatch.runtime_tokens.clear()  # or every later callback reports this failure


def test_other_tasks_bring_their_masks_dictionaries_and_images():
    rows, _ = collect(make_task(Envpool("Play2048-v1")).env(2), 40)
    assert not rows.legal.all()
    assert not rows.last.any()  # an illegal move would end the game
    grid = make_task(Envpool("MiniGrid-Empty-5x5-v0")).spec.observation
    assert (grid["image"].shape, grid["direction"].shape) == ((7, 7, 3), (4,))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (Envpool("Chess-v1"), "several players"),
        (Envpool("Cartpole-v1"), "Did you mean 'CartPole-v1'"),
        (Atari("Pongg"), "Did you mean 'Pong'"),
    ],
)
def test_unsuitable_tasks_are_refused(config, message):
    with pytest.raises(UsageError, match=message):
        make_task(config)


def test_atari_logs_true_scores_whatever_the_lives_do():
    task = make_task(Atari("space_invaders", 16, sticky_actions=0.25, lives_end_returns=True))
    rows, episodes = collect(task.env(2, training=True), 900)
    assert rows.obs.shape == (2, 900, 16, 16, 1)

    # The same seeds and actions, straight on the emulator.
    seeds = jax.random.randint(KEY, (2,), 0, 2**31 - 1, jnp.int32).tolist()
    console = envpool.make_gymnasium(
        "SpaceInvaders-v5", num_envs=2, seed=seeds, repeat_action_probability=0.25
    )
    console.reset()
    steps = [console.step(np.ascontiguousarray(action))[1:] for action in rows.action.T]
    reward, over = (np.stack([step[i] for step in steps], 1) for i in (0, 1))
    np.testing.assert_array_equal(rows.reward, reward)
    np.testing.assert_array_equal(rows.last[:, 1:], over[:, :-1])
    finished = np.cumsum(over[:, ::-1], 1)[:, ::-1] > 0
    assert (episodes.finished, episodes.score) == (over.sum(), reward[finished].sum())
    assert reward.max() > 1
    # Three lives a game, each of which ends a return.
    assert (rows.discount[finished] == 0).sum() == 3 * over.sum() > 0


def test_atari_evaluation_plays_through_lost_lives_up_to_the_time_limit():
    task = make_task(Atari("Breakout", 16, lives_end_returns=True, max_steps=100))
    assert (collect(task.env(1, training=True), 100)[0].discount == 0).any()
    rows, _ = collect(task.env(1), 103)
    assert np.flatnonzero(rows.last[0]).tolist() == [100]
    assert rows.discount.all()
    env = task.env(2, history=4)
    played = jax.jit(lambda: play_episodes(env, RandomPlayer(), None, KEY))()
    assert played.shape == (2,)
    assert (played >= 0).all()
    assert human_normalised(30.5, task.baselines) == 1


@pytest.mark.parametrize(
    ("config", "masked"),
    [
        (Envpool("Play2048-v1"), True),
        (Envpool("CartPole-v1"), False),
        (Gymnasium(next(name for name in gymnasium.registry if name.startswith("Taxi"))), True),
        (Gymnasium("CartPole-v1"), False),
    ],
)
def test_acting_needs_a_mask_wherever_the_task_gives_one(config, masked):
    task = make_task(config)
    assert task.masked == masked
    if masked:
        with pytest.raises(UsageError, match="needs `legal`"):
            observed(task, 1, None, None, None)
