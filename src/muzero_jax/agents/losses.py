"""MuZero's loss. AlphaZero's is the same with no steps to unroll."""

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from muzero_jax.agents.targets import Targets
from muzero_jax.core.support import TURNS, Support
from muzero_jax.core.types import Network, PyTree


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


def zero_losses(
    network: Network, support: Support, params: PyTree, targets: Targets
) -> dict[str, Array]:
    """Mean cross-entropies, where the observed step weighs 1 and each of K imagined ones 1/K."""
    batch_size, steps = targets.action.shape
    weights = jnp.array([1.0] + [1 / max(steps, 1)] * steps, jnp.float32)

    def cross_entropy(logits: Array, labels: Array, mask: Array | float) -> Array:
        per_step = optax.softmax_cross_entropy(logits, labels.swapaxes(0, 1)).T * mask
        return jnp.sum(jnp.mean(per_step, axis=0) * weights[-len(logits) :])

    losses = {}
    states = network.apply(params, targets.obs, method="represent")[None]
    if steps:
        imagined, reward, discount = unroll(network, params, states[0], targets.action.T)
        states = jnp.concatenate([states, imagined])
        losses["reward_loss"] = cross_entropy(
            reward, support.encode(targets.reward), targets.outcome_mask
        )
        losses["discount_loss"] = cross_entropy(
            discount, TURNS.encode(targets.discount), targets.outcome_mask
        )
    predictions = network.apply(params, lax.collapse(states, 0, 2), method="predict")
    policy, value = jax.tree.map(lambda x: x.reshape(steps + 1, batch_size, -1), predictions)
    if not steps:
        # With the rules at hand the network need not learn which moves are legal.
        policy = jnp.where(targets.legal[None], policy, -1e9)
    losses["policy_loss"] = cross_entropy(policy, targets.policy, 1.0)
    losses["value_loss"] = cross_entropy(value, support.encode(targets.value), targets.value_mask)
    return losses
