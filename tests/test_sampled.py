"""Sampled MuZero, and the action spaces that it opens."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from runs import tiny
from toys import KEY

import muzero_jax
from muzero_jax.core.actions import Actions
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Envpool
from muzero_jax.envs.hosts.action_spaces import ActionCodec
from muzero_jax.models.sampled import Sampled


def draw(actions, count, uniform, policy, legal, rows):
    model = Sampled(None, actions, count, uniform)
    logits, legal = np.tile(np.log(policy), (rows, 1)), np.tile(legal, (rows, 1))
    drawn, logits = jax.jit(model.draw)(KEY, logits, legal)
    return np.asarray(drawn), np.exp(logits) / count


@pytest.mark.parametrize("uniform", [0.0, 0.8])
def test_the_prior_is_the_policy_on_average_whatever_the_proposal(uniform):
    policy = np.array([0.8, 0.2, 0.5, 0.1, 0.4])
    drawn, prior = draw(Actions((2, 3), (2,)), 4, uniform, policy, [True] * 5, 20_000)
    joint = np.zeros((2, 3))
    np.add.at(joint, tuple(drawn.T), prior.T / len(prior))
    # Uncorrected, the likeliest action would get far more than its 0.4.
    np.testing.assert_allclose(joint, np.outer(policy[:2], policy[2:]), atol=0.008)


def test_fewer_legal_actions_than_draws_are_each_searched_once():
    legal = np.isin(np.arange(9), [4, 7])
    drawn, prior = draw(Actions((9,)), 5, 0.1, np.where(legal, 1e-30, 1), legal, 1000)
    assert set(drawn.ravel()) == {4, 7}
    for row, shares in zip(drawn, prior, strict=True):
        assert sorted(row[shares > 0]) == sorted(set(row))
    np.testing.assert_allclose(prior.sum(-1), 1, rtol=1e-5)


def test_codecs_reach_the_bounds_and_no_further():
    box = spaces.Box(np.float32([[-0.1, 2]]), np.float32([[0.3, 2]]))
    codec = ActionCodec.of(box, 5)
    assert codec.factors == (5, 5)
    values = codec.decode(np.arange(5)[:, None].repeat(2, 1))
    assert all(box.contains(value) for value in values)
    np.testing.assert_allclose(values[:, 0, 0], [-0.1, 0, 0.1, 0.2, 0.3], atol=1e-7)
    assert codec.encode([[0.19, 2]]).tolist() == [3, 0]
    assert ActionCodec.of(spaces.MultiDiscrete([2, 3], start=[5, -1]), 7).native(
        [1, 0]
    ).tolist() == [6, -1]
    with pytest.raises(muzero_jax.UsageError, match="need bounds"):
        ActionCodec.of(spaces.Box(-np.inf, 1, (1,)), 7)


def test_mujoco_runs_by_name():
    task = make_task(Envpool("Hopper-v5", bins=3))
    assert (task.spec.factors, task.spec.num_actions) == ((3, 3, 3), 9)
    env = task.env(2)
    step = jax.jit(lambda: env.step(env.reset(KEY)[0], KEY, jnp.array([[0, 0, 0], [2, 2, 2]]))[1])()
    assert (step.obs[0, -3:] < step.obs[1, -3:]).all()  # the joints' speeds


class Lock(gymnasium.Env):
    """Three dials, which each pay if they fit the code shown. One digit is stuck."""

    observation_space = spaces.MultiDiscrete([2, 2])
    action_space = spaces.MultiDiscrete([2, 4, 3], start=[0, 0, 10])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.code = self.np_random.integers(2, size=2)
        return self.code, {"action_mask": (np.ones(2), np.array([1, 1, 0, 1]), np.ones(3))}

    def step(self, action):
        assert self.action_space.contains(action)
        assert action[1] != 2
        matches = action == [self.code[0], 3 * self.code[1], 12]
        return self.code, matches.mean(), True, False, {}


def test_sampled_muzero_learns_a_masked_task_with_several_dials(tmp_path):
    config = tiny(
        agent__sampling__actions=4,
        agent__simulations=4,
        agent__history=2,
        agent__unroll=1,
        agent__td_steps=1,
        agent__network__width=32,
        self_play__envs=8,
        learning__batch_size=64,
        learning__learning_rate=0.02,
        learning__warmup_updates=0,
        save_every=200,
        schedule=150,
    )
    with pytest.raises(muzero_jax.UsageError, match=r"agent\.sampling\.actions"):
        muzero_jax.train(tiny(), tmp_path, env=Lock)
    agent = muzero_jax.train(config, tmp_path, env=Lock, devices=1).agent
    legal = np.arange(9) != 4
    found = [agent.act(code, legal, 0, past=[]).tolist() for code in ([0, 1], [1, 0])]
    assert found == [[0, 3, 12], [1, 0, 12]]
