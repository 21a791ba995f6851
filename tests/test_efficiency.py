"""Reanalyse and EfficientZero's parts, against values worked out on paper."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from muzero_jax.agents.augmentation import augment
from muzero_jax.agents.config import Efficiency, Reanalyse, Zero
from muzero_jax.agents.losses import inconsistency, real_states
from muzero_jax.agents.reanalysis import horizons
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.support import Support
from muzero_jax.core.types import Batch, History, Spec, Step, TimeStep
from muzero_jax.envs.task import Task
from muzero_jax.networks.config import Architecture
from muzero_jax.training.config import Learning
from muzero_jax.training.learner import Learner

KEY = jax.random.key(0)
SPEC = Spec(jax.ShapeDtypeStruct((1,), jnp.float32), 2, 1, 100)
TINY = Architecture(width=8, blocks=0, dynamics_blocks=0, head_width=8)


class Known(nn.Module):
    """A state's value is its observation. Action 1 pays 20 and action 0 nothing; both end it."""

    def setup(self):
        self.scale = self.param("scale", nn.initializers.ones, ())

    def represent(self, obs):
        return obs * self.scale

    def predict(self, state):
        return jnp.zeros((len(state), 2)), self.logits(state[:, 0], 50)

    def dynamics(self, state, action):
        return state, self.logits(20.0 * action, 50), self.logits(0.0 * action, 1)

    def logits(self, value, limit):
        return jnp.log(Support(limit, False).encode(value) + 1e-30)


def batch_of(agent, ages, reward=1.0):
    """Observations count up from 10, stored values are 40, and the stored policy takes action 0."""

    def field(name, value, *shape):
        return jnp.broadcast_to(jnp.asarray(value), (len(ages), agent.window[name], *shape))

    rows = Step(
        obs=field("obs", 10.0 + jnp.arange(agent.window["obs"])[:, None], 1),
        legal=field("legal", True, 2),
        last=field("last", False),
        action=field("action", 0),
        policy=field("policy", [1.0, 0.0], 2),
        value=field("value", 40.0),
        reward=field("reward", reward),
        discount=field("discount", 1.0),
    )
    return Batch(rows, jnp.array(ages), jnp.ones(len(ages)))


def known_targets(ages, reward=1.0, **settings):
    config = Zero(unroll=1, td_steps=3, support=50, **settings)
    agent = ZeroAgent(config, Task("", SPEC), 4, custom_network=lambda spec, bins: Known())
    batch = batch_of(agent, ages, reward)
    return jax.device_get(jax.jit(lambda: agent.targets(None, agent.init(KEY), KEY, batch, 7))())


def test_reanalyse_refreshes_its_share_and_leaves_fresh_data_alone():
    found = known_targets([0] * 4, reanalyse=Reanalyse(share=0.75))
    np.testing.assert_allclose(found.value, [[3 + 13, 3 + 14]] * 3 + [[43, 43]], atol=1e-3)
    np.testing.assert_allclose(found.policy[:, :, 1], [[1, 1]] * 3 + [[0, 0]], atol=0.01)


def test_old_rows_look_less_far_ahead_and_bootstrap_from_a_new_search():
    settings = Reanalyse(0.8, bootstrap="search", shorten_every=100, search_value_age=999)
    found = known_targets([99, 100, 900, 1000, 1000], reanalyse=settings)
    np.testing.assert_allclose(found.value[:, 0], [23, 22, 21, 20, 43], atol=0.15)


def test_search_values_wait_for_their_first_update():
    config, age = Reanalyse(search_value_age=5, search_value_start=30), jnp.array([5, 6])
    assert [horizons(config, 5, age, n).tolist() for n in (29, 30)] == [[5, 5], [5, 0]]


def test_clipping_changes_targets():
    found = known_targets([0], reward=-7.0, clip_rewards=True)
    assert (found.reward[0, 0], found.value[0, 0]) == (-1, 37)


def shaken(agent):
    """Weights whose outputs are not all zero."""
    params = agent.init(KEY)
    return jax.tree.map(lambda x: x + 0.3 * jnp.sin(jnp.arange(x.size)).reshape(x.shape), params)


def test_the_value_prefix_learns_sums_and_the_search_takes_their_differences():
    config = Zero(network=TINY, unroll=2, td_steps=1, support=3, efficiency=Efficiency(0, 8, 8))
    agent = ZeroAgent(config, Task("", SPEC), 2)
    network, model, batch = agent.network, agent.model, batch_of(agent, [0])

    @jax.jit
    def run():
        params, action = shaken(agent), jnp.zeros(1, jnp.int32)
        step = TimeStep(batch.rows.obs[:, 0], *[None] * 6)
        embedding, rewards, logits = model.root(params, KEY, step).embedding, [], []
        for depth in range(3):
            if depth % 2 == 0:
                carry = network.prefix.start(1)
            output, embedding = model.step(params, KEY, action, embedding)
            carry, summed = network.apply(params, carry, embedding[0], method="sum_rewards")
            rewards.append(output.reward[0])
            logits.append(summed[0])
        loss = agent.loss(params, agent.targets(None, None, KEY, batch, 0))[0]["reward_loss"]
        return jnp.stack(rewards), jnp.stack(logits), loss[0]

    rewards, logits, loss = jax.device_get(run())
    sums = np.asarray(agent.support.decode(logits))
    assert np.abs(sums).min() > 1e-3
    np.testing.assert_allclose(rewards, [sums[0], sums[1] - sums[0], sums[2]], atol=1e-6)
    chances = np.asarray(jax.nn.log_softmax(logits))  # bin 3 is zero
    assert loss == pytest.approx(-(chances[0, 4] + chances[1, 5]) / 2, abs=1e-5)


def test_consistency_pairs_each_step_with_its_observation_and_holds_the_target_still():
    class Plain(nn.Module):
        def setup(self):
            self.turn = self.param("turn", nn.initializers.zeros, ())

        def represent(self, obs):
            return obs + self.turn * obs[:, ::-1]

        def project(self, state):
            return state, state

    observed = jnp.array([[[1.0, 0], [0, 1], [1, 0]], [[1, 0], [1, 0], [-1, 0]]])
    imagined, params = jnp.tile(jnp.array([2.0, 0]), (3, 2, 1)), {"params": {"turn": 0.0}}

    def gaps_of(params, imagined):
        return inconsistency(Plain(), params, imagined, real_states(Plain(), params, observed))

    gaps, back = jax.vjp(gaps_of, params, imagined)
    np.testing.assert_allclose(gaps.T, [[0, 1, 0], [0, 0, 2]], atol=1e-6)
    by_params, by_state = back(jnp.ones_like(gaps))
    assert by_params["params"]["turn"] == 0
    np.testing.assert_allclose(by_state[1, 0], [0, -0.5], atol=1e-6)


def test_augmentation_moves_a_historys_frames_together_and_leaves_the_rest():
    frames = np.full((400, 2, 9, 9, 1), 100, np.uint8)
    frames[:, :, 4, 4] = 200
    obs = History({"image": frames, "speed": np.ones((400, 2, 3), np.float32)}, np.ones((400, 2)))
    changed = jax.device_get(jax.jit(lambda: augment(KEY, obs, 2, 0.05))())
    images = changed.frames["image"]
    np.testing.assert_array_equal(images[:, 0], images[:, 1])
    spots = {np.unravel_index(image.argmax(), (9, 9)) for image in images[:, 0]}
    assert spots == {(row, column) for row in range(2, 7) for column in range(2, 7)}
    assert (images.min(), images[:, 0, 0, 0].max()) == (90, 110)
    assert (changed.frames["speed"] == 1).all()


class Sloped:
    """Each sample's loss is its reward times the one weight."""

    def init(self, key):
        return jnp.float32(0)

    def targets(self, params, target_params, key, batch, updates):
        return batch.rows

    def loss(self, params, rows):
        return {"loss": params * rows}, rows


def test_the_learner_weighs_samples_and_copies_its_target_now_and_then():
    config = Learning("sgd", learning_rate=1, final_rate=1, warmup_updates=0, weight_decay=0)
    learner = Learner(Learning(**vars(config) | {"averaging": 0}), Sloped(), 1, target_period=2)
    batch, state, seen = (
        Batch(jnp.array([2.0, 8]), None, jnp.array([1, 0.25])),
        learner.init(KEY),
        [],
    )
    for _ in range(3):
        state = learner.learn(state, KEY, batch)[0]
        seen.append((float(state.params), float(state.target)))
    np.testing.assert_allclose(seen, [(-2, 0), (-5.8, -5.8), (-11.22, -5.8)], rtol=1e-6)
