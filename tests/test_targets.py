"""Returns, supports, targets and losses, against values worked out on paper."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from runs import untrained

from muzero_jax.agents.config import Zero
from muzero_jax.agents.losses import unroll
from muzero_jax.agents.targets import unroll_targets
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.returns import n_step_returns
from muzero_jax.core.support import Support, squash, unsquash
from muzero_jax.core.types import Exploration, Spec, Step
from muzero_jax.envs.task import Task
from muzero_jax.networks.config import Architecture
from muzero_jax.networks.layers import rescale

KEY = jax.random.key(0)


def window(reward, discount, value, last_at=None, length=12):
    """One window. Its rows after those given are a next episode, which must not leak in."""

    def padded(values, fill):
        return jnp.array([[*values] + [fill] * (length - len(values))], jnp.float32)

    time = jnp.arange(length)[None]
    return Step(
        obs=time[..., None] * 1.0,
        legal=jnp.ones((1, length, 4), bool),
        last=time == (-1 if last_at is None else last_at),
        action=time % 4,
        policy=jnp.full((1, length, 4), 0.25),
        value=padded(value, 100),
        reward=padded(reward, 7),
        discount=padded(discount, 1),
    )


def targets(rows, steps, gamma=1.0, td_lambda=1.0):
    returns = n_step_returns(
        rows.reward,
        rows.discount,
        rows.value,
        rows.last,
        steps=steps,
        gamma=gamma,
        td_lambda=td_lambda,
    )
    return jax.tree.map(lambda x: x[0].tolist(), unroll_targets(KEY, rows, returns))


def test_two_players_then_an_absorbing_state():
    found = targets(window([0, 0, 1], [-1, -1, 0], [9, 9, 9, 9], last_at=3), steps=6)
    assert found.value == [1, -1, 1, 0, 0, 0]
    assert found.reward == [0, 0, 1, 0, 0]
    assert found.discount == [-1, -1, 0, 0, 0]
    assert found.action[:3] == [0, 1, 2]
    assert np.sum(found.policy, -1).tolist() == [1, 1, 1, 0, 0, 0]
    assert all(found.value_mask + found.outcome_mask)


def test_a_player_who_moves_twice_keeps_the_sign():
    assert targets(window([0, 1], [1, 0], [9, 9, 9], last_at=2), steps=6).value[:2] == [1, 1]


def test_truncation_bootstraps_and_termination_does_not():
    truncated = targets(window([1, 1], [1, 1], [0, 0, 8], last_at=2), steps=6, gamma=0.5)
    assert truncated.value[:3] == [3.5, 5, 8]
    assert truncated.value_mask == [True] * 3 + [False] * 3
    assert truncated.outcome_mask == [True] * 2 + [False] * 3
    assert targets(window([1, 1], [1, 0], [0, 0, 8], last_at=2), steps=6, gamma=0.5).value[0] == 1.5


def test_a_lost_life_ends_the_return_though_the_game_goes_on():
    found = targets(window([1, 2], [1, 0], [9, 9]), steps=6)
    assert found.value == [3, 2, 0, 0, 0, 0]
    assert found.reward == [1, 2, 0, 0, 0]
    assert np.sum(found.policy, -1).tolist() == [1, 1, 0, 0, 0, 0]
    assert found.moved == [True, True, False, False, False]


def test_a_window_that_starts_on_the_last_move_keeps_its_reward():
    found = targets(window([1], [0], [9, 9], last_at=1), steps=6)
    assert (found.value[0], found.reward[0], found.outcome_mask[0]) == (1, 1, True)


def test_a_window_that_starts_on_a_final_row_teaches_nothing():
    found = targets(window([0], [1], [9], last_at=0), steps=6)
    assert not any(found.value_mask + found.outcome_mask)
    assert np.sum(found.policy) == 0


def test_n_step_and_lambda_returns():
    rows = window([1, 2, 4], [1, 1, 1], [10, 20, 40, 80])
    assert targets(rows, steps=2, gamma=0.5).value[0] == 12
    assert targets(rows, steps=2, gamma=0.5, td_lambda=0.5).value[0] == (11 + 12) / 2


def test_actions_past_the_end_are_random():
    rows = jax.tree.map(lambda x: jnp.repeat(x, 400, 0), window([1], [0], [0], last_at=1))
    actions = unroll_targets(KEY, rows, jnp.zeros((400, 3))).action
    np.testing.assert_allclose(np.bincount(actions[:, 1]) / 400, 0.25, atol=0.07)


def test_support():
    encoded = Support(2, squashed=False).encode(jnp.array([7.3, 0.25, 1.0]))
    np.testing.assert_allclose(encoded, [[0, 0, 0, 0, 1], [0, 0, 0.75, 0.25, 0], [0, 0, 0, 1, 0]])
    assert squash(jnp.float32(100)) == pytest.approx(9.14988, abs=1e-4)
    assert unsquash(jnp.float32(300)) == pytest.approx(58_705.6, abs=0.2)
    support, values = Support(300, squashed=True), jnp.array([-5000, -0.01, 0, 0.3, 42])
    np.testing.assert_allclose(
        support.decode(jnp.log(support.encode(values))), values, rtol=1e-4, atol=1e-5
    )


def test_rescaling_is_per_sample():
    np.testing.assert_allclose(rescale(jnp.array([[2.0, 4, 6]])), [[0, 0.5, 1]])
    assert np.isfinite(jax.grad(lambda x: rescale(x).sum())(jnp.ones((1, 3)))).all()
    states = jax.random.normal(KEY, (3, 3, 3, 2))
    np.testing.assert_array_equal(rescale(states)[0], rescale(states.at[1].mul(9))[0])


def test_each_dynamics_step_halves_the_gradient():
    class Identity(nn.Module):
        def dynamics(self, state, action):
            return state, state, state

    def third_state(start):  # it has passed from one step to the next twice
        return unroll(Identity(), {}, start, jnp.zeros(3, int))[0][-1]

    assert jax.value_and_grad(third_state)(5.0) == (5.0, 0.25)


def test_loss_weights_at_the_uniform_start():
    rows = window([0, 1], [-1, 0], [0, 0, 0], last_at=2)
    found = unroll_targets(KEY, rows, jnp.zeros((1, 5)))
    config = Zero(network=Architecture(width=8, blocks=0, dynamics_blocks=0))
    agent = ZeroAgent(config, Task("", Spec(jax.ShapeDtypeStruct((1,), jnp.float32), 4, 2, 9)), 1)

    @jax.jit
    def losses():
        return agent.loss(agent.init(KEY), found)[0]

    expected = {
        "policy_loss": 1.25 * np.log(4),
        "value_loss": 2 * np.log(3),
        "reward_loss": np.log(3),
        "discount_loss": np.log(3),
        "clipped_values": 0,
        "loss": 1.25 * np.log(4) + 4 * np.log(3),
    }
    assert jax.tree.map(lambda x: x.item(), losses()) == pytest.approx(expected)


def test_the_prior_is_softened_in_self_play_alone():
    agent = untrained(agent__prior_temperature=3.0, agent__search__value_scale=1e-9)

    @jax.jit
    def policies(params):
        step = agent.task.env(2).reset(KEY)[1]
        played = [
            agent.player(2).act(params, KEY, step, x) for x in (None, Exploration(jnp.ones(2)))
        ]
        return [x.policy for x in (agent.player(0).act(params, KEY, step, None), *played)]

    prior, in_a_match, in_self_play = map(np.asarray, policies(agent.params))
    softened = np.cbrt(prior) / np.cbrt(prior).sum(axis=-1, keepdims=True)
    assert np.abs(softened - prior).max() > 0.01
    np.testing.assert_allclose(in_a_match, prior, atol=1e-5)
    np.testing.assert_allclose(in_self_play, softened, atol=1e-5)
