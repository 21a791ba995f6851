"""MuZero's loss. AlphaZero's is the same with no steps to unroll."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from muzero_jax.agents.targets import Targets
from muzero_jax.core.actions import Actions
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


class Afterstep(NamedTuple):
    """What Stochastic MuZero finds between an action and its outcome."""

    odds: Array  # logits of the codes
    q: Array  # logits of the action's value
    encoded: Array  # the encoder's belief about the code
    code: Array  # its choice, one-hot


def unroll_through_chance(
    network: Network, params: PyTree, state: Array, actions: Array, real: Array
) -> tuple[tuple[Array, Array, Array], Afterstep]:
    """Like `unroll`, with each step's code read from the `real` next state."""

    def step(state: Array, inputs: tuple[Array, Array]) -> tuple[Array, PyTree]:
        afterstate, *_ = network.apply(params, state, inputs[0], method="dynamics")
        seen = lax.stop_gradient(afterstate), inputs[1]
        encoded = jax.nn.softmax(network.apply(params, *seen, method="encode"))
        code = jax.nn.one_hot(jnp.argmax(encoded, axis=-1), encoded.shape[-1], dtype=encoded.dtype)
        # The model gets the choice, and the encoder gets its gradient.
        passed = code + encoded - lax.stop_gradient(encoded)
        arrival = network.apply(params, afterstate, passed, method="resolve")
        odds, q = network.apply(params, afterstate, method="foresee")
        return scale_gradient(arrival[0], 0.5), (arrival, Afterstep(odds, q, encoded, code))

    return lax.scan(step, state, (actions, real))[1]


def real_states(network: Network, params: PyTree, observed: PyTree) -> Array:
    """`[K, B]` states of `[B, K]` observations, which pass no gradient back."""
    count, steps = jax.tree.leaves(observed)[0].shape[:2]
    obs = jax.tree.map(lambda x: lax.collapse(x, 0, 2), observed)
    states = network.apply(lax.stop_gradient(params), obs, method="represent")
    return states.reshape(count, steps, *states.shape[1:]).swapaxes(0, 1)


def inconsistency(network: Network, params: PyTree, imagined: Array, real: Array) -> Array:
    """One minus the cosine between the projections of `[K, B]` imagined and real states."""
    target, _ = network.apply(lax.stop_gradient(params), lax.collapse(real, 0, 2), method="project")
    _, guess = network.apply(params, lax.collapse(imagined, 0, 2), method="project")
    return optax.cosine_distance(guess, target, epsilon=1e-8).reshape(imagined.shape[:2])


def zero_losses(
    network: Assembly, support: Support, actions: Actions, params: PyTree, targets: Targets
) -> tuple[dict[str, Array], Array]:
    """Each sample's losses, and the error of its first value.

    The observed step weighs 1 and each of K imagined ones 1/K.
    """
    batch_size, steps = targets.moved.shape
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
        taken, known = targets.action.swapaxes(0, 1), targets.outcome_mask
        if network.chance is not None or network.projector is not None:
            real = real_states(network, params, targets.next_obs)
        if network.chance is None:
            imagined, reward, discount = unroll(network, params, states[0], taken)
        else:
            arrivals, between = unroll_through_chance(network, params, states[0], taken, real)
            imagined, reward, discount = arrivals
            returns = support.encode(targets.value[:, :-1])
            losses["afterstate_loss"] = cross_entropy(between.q, returns, known)
            codes = between.code.swapaxes(0, 1)
            losses["chance_loss"] = cross_entropy(between.odds, codes, targets.moved)
            gaps = jnp.sum((between.encoded - between.code) ** 2, axis=-1)
            losses["commitment_loss"] = over_steps(gaps, targets.moved)
        states, rewards = jnp.concatenate([states, imagined]), targets.reward
        if network.prefix is not None:
            start, rewards = network.prefix.start(batch_size), jnp.cumsum(rewards, axis=1)
            _, reward = lax.scan(lambda *inputs: apply("sum_rewards", *inputs), start, imagined)
        losses["reward_loss"] = cross_entropy(reward, support.encode(rewards), known)
        losses["discount_loss"] = cross_entropy(discount, TURNS.encode(targets.discount), known)
        if network.projector is not None:
            gaps = inconsistency(network, params, imagined, real)
            losses["consistency_loss"] = over_steps(gaps, targets.moved)
        if network.imagines_boards:
            seen = lax.collapse(targets.next_obs, 2).swapaxes(0, 1)
            surprise = optax.sigmoid_binary_cross_entropy(apply("board", imagined), seen)
            losses["board_loss"] = over_steps(jnp.mean(surprise, axis=-1), targets.moved)
    predictions = apply("predict", lax.collapse(states, 0, 2))
    policy, value = (x.reshape(steps + 1, batch_size, -1) for x in predictions)
    if not steps:
        # With the rules at hand the network need not learn which moves are legal.
        policy = jnp.where(targets.legal[None], policy, -1e9)
    surprises = -jnp.sum(targets.policy.swapaxes(0, 1) * actions.log_softmax(policy), axis=-1)
    losses["policy_loss"] = over_steps(surprises / len(actions.sizes), 1.0)
    losses["value_loss"] = cross_entropy(value, support.encode(targets.value), targets.value_mask)
    first, has_value = targets.value[:, 0], targets.value_mask[:, 0]
    losses["clipped_values"] = (support.clips(first) & has_value).astype(jnp.float32)
    return losses, jnp.abs(support.decode(value[0]) - first) * has_value
