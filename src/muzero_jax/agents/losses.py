"""MuZero's loss. AlphaZero's is the same with no steps to unroll."""

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from muzero_jax.agents.targets import Targets
from muzero_jax.core.support import TURNS, Support
from muzero_jax.core.types import Network, PyTree
from muzero_jax.networks.assembly import Assembly


def scale_gradient(x: Array, scale: float) -> Array:
    return scale * x + (1 - scale) * lax.stop_gradient(x)


def unroll(
    network: Network, params: PyTree, state: Array, actions: Array
) -> tuple[Array, Array, Array]:
    """States, reward logits and discount logits along `[K, B]` actions."""

    def step(state: Array, action: Array) -> tuple[Array, tuple[Array, Array, Array]]:
        state, reward, discount = network.apply(params, state, action, method="dynamics")
        # Halving keeps the gradient that reaches the dynamics from growing with K.
        return scale_gradient(state, 0.5), (state, reward, discount)

    return lax.scan(step, state, actions)[1]


def inconsistency(network: Network, params: PyTree, imagined: Array, observed: PyTree) -> Array:
    """One minus the cosine between `[K, B]` states and those of `[B, K]` real observations."""
    frozen = lax.stop_gradient(params)
    obs = jax.tree.map(lambda x: lax.collapse(x, 0, 2), observed)
    real, _ = network.apply(
        frozen, network.apply(frozen, obs, method="represent"), method="project"
    )
    _, guess = network.apply(params, lax.collapse(imagined, 0, 2), method="project")
    steps, count = imagined.shape[:2]
    guess, real = guess.reshape(steps, count, -1), real.reshape(count, steps, -1).swapaxes(0, 1)
    return optax.cosine_distance(guess, real, epsilon=1e-8)


def zero_losses(
    network: Assembly, support: Support, params: PyTree, targets: Targets
) -> tuple[dict[str, Array], Array]:
    """Each sample's losses, and the error of its first value.

    The observed step weighs 1 and each of K imagined ones 1/K.
    """
    batch_size, steps = targets.action.shape
    weights = jnp.array([1.0] + [1 / max(steps, 1)] * steps, jnp.float32)

    def over_steps(losses: Array, mask: Array | float) -> Array:
        return jnp.sum(losses.T * mask * weights[None, -len(losses) :], axis=1)

    def cross_entropy(logits: Array, labels: Array, mask: Array | float) -> Array:
        return over_steps(optax.softmax_cross_entropy(logits, labels.swapaxes(0, 1)), mask)

    def apply(method: str, *inputs: PyTree) -> PyTree:
        return network.apply(params, *inputs, method=method)

    losses = {}
    states = apply("represent", targets.obs)[None]
    if steps:
        imagined, reward, discount = unroll(network, params, states[0], targets.action.T)
        states, rewards = jnp.concatenate([states, imagined]), targets.reward
        if network.prefix is not None:
            start, rewards = network.prefix.start(batch_size), jnp.cumsum(rewards, axis=1)
            _, reward = lax.scan(lambda *inputs: apply("sum_rewards", *inputs), start, imagined)
        known = targets.outcome_mask
        losses["reward_loss"] = cross_entropy(reward, support.encode(rewards), known)
        losses["discount_loss"] = cross_entropy(discount, TURNS.encode(targets.discount), known)
        if network.projector is not None:
            gaps = inconsistency(network, params, imagined, targets.next_obs)
            losses["consistency_loss"] = over_steps(gaps, targets.moved)
    predictions = apply("predict", lax.collapse(states, 0, 2))
    policy, value = (x.reshape(steps + 1, batch_size, -1) for x in predictions)
    if not steps:
        # With the rules at hand the network need not learn which moves are legal.
        policy = jnp.where(targets.legal[None], policy, -1e9)
    losses["policy_loss"] = cross_entropy(policy, targets.policy, 1.0)
    losses["value_loss"] = cross_entropy(value, support.encode(targets.value), targets.value_mask)
    error = jnp.abs(support.decode(value[0]) - targets.value[:, 0]) * targets.value_mask[:, 0]
    return losses, error
