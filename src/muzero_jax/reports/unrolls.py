"""What a learned model predicts along the moves that were played, from every position."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import xlogy

from muzero_jax.agents.targets import unroll_targets
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.actions import Actions
from muzero_jax.core.history import rebuild
from muzero_jax.core.types import PyTree, Step, TimeStep
from muzero_jax.reports.episodes import Episodes
from muzero_jax.search.noise import LOWEST

_BATCH = 256


class Unrolls(NamedTuple):
    """`[N, depth + 1]`, by the row that is observed and the number of moves imagined after it."""

    reached: np.ndarray  # by real moves of the same episode
    decided: np.ndarray  # and the episode goes on from there
    reward: np.ndarray  # of the arriving move, as is the next
    discount: np.ndarray
    value: np.ndarray
    # The policy, against the search's at the real position.
    agrees: np.ndarray  # on the best move
    uniform_agrees: np.ndarray  # the same for a choice among the legal moves at random
    divergence: np.ndarray
    uniform_divergence: np.ndarray
    illegal: np.ndarray  # its weight on moves that cannot be made there
    confidence: np.ndarray  # its weight on its own best move
    backing: np.ndarray  # the search's weight on that move


def hidden_state(embedding: PyTree) -> Array:
    """A value prefix's memory comes after it."""
    return jax.tree.leaves(embedding)[0]


def unroll(
    player: ZeroAgent, params: PyTree, episodes: Episodes, depth: int, numbers: int
) -> tuple[Unrolls, np.ndarray, np.ndarray]:
    """Also a sample of the rows, and their `[n, depth + 1]` hidden states of about `numbers`."""
    predict, history = jax.jit(functools.partial(_predict, player)), player.config.history
    rows, count = episodes.rows, len(episodes.ply)
    order = np.random.default_rng(0).permutation(count)
    parts, states, kept = [], [], 0
    for first in range(0, count, _BATCH):
        starts = order.take(np.arange(first, first + _BATCH), mode="wrap")
        past, ahead = episodes.ahead(starts, 0, history), episodes.ahead(starts, depth)
        lead_up = jax.tree.map(lambda x, at=past: x[at], (rows.obs, rows.action, rows.last))
        windows = jax.tree.map(lambda x, at=ahead: x[at], rows._replace(obs=None))
        found, state = jax.device_get(predict(params, lead_up, windows))
        parts.append(found)
        if kept * state[0].size < numbers or kept < 4 * _BATCH:
            states.append(state[: count - first])
            kept += len(states[-1])
    in_order = np.argsort(order)
    unrolls = Unrolls(*(np.concatenate(field)[in_order] for field in zip(*parts, strict=True)))
    return unrolls, order[:kept], np.concatenate(states)


def _predict(
    player: ZeroAgent, params: PyTree, lead_up: tuple[PyTree, Array, Array], rows: Step
) -> tuple[Unrolls, Array]:
    model, history, actions = player.plain_model, player.config.history, Actions.of(player.spec)
    assert model is not None
    key, zero = jax.random.key(0), jnp.zeros(len(rows.last), jnp.float32)
    seen = lead_up[0] if history == 1 else rebuild(*lead_up, history)
    obs = jax.tree.map(lambda x: x[:, -1], seen)
    step = TimeStep.showing(obs, rows.legal[:, 0])
    root, targets = model.root(params, key, step), unroll_targets(key, rows, rows.value, actions)

    def imagine(embedding: PyTree, action: Array) -> tuple[PyTree, tuple[Array, ...]]:
        out, embedding = model.step(params, key, action, embedding)
        return embedding, (
            out.reward, out.discount, out.value, out.prior_logits, hidden_state(embedding)
        )  # fmt: skip

    reward, discount, value, logits, states = jax.tree.map(
        lambda first, later: jnp.concatenate([first[None], later]).swapaxes(0, 1),
        (zero, zero, root.value, root.prior_logits, hidden_state(root.embedding)),
        lax.scan(imagine, root.embedding, targets.action.swapaxes(0, 1))[1],
    )
    decided = jnp.any(targets.policy > 0, axis=-1)
    unrolls: PyTree = (
        jnp.concatenate([decided[:, :1], targets.moved], axis=1),
        decided,
        reward,
        discount,
        value,
        *_compare_policies(actions, logits, targets.policy, rows.legal),
    )
    return Unrolls(*unrolls), states.astype(jnp.float32)


def _compare_policies(actions: Actions, logits: Array, real: Array, legal: Array) -> list[Array]:
    """Those fields of `Unrolls`. Where an action has several factors, each is their mean."""
    log_policy = actions.by_factor(actions.log_softmax(logits), LOWEST)
    real, legal = actions.by_factor(real, 0), actions.by_factor(legal, False)
    policy, best = jnp.exp(log_policy), jnp.argmax(log_policy, axis=-1, keepdims=True)
    backing = jnp.take_along_axis(real, best, axis=-1)[..., 0]
    uniform = legal / jnp.maximum(jnp.sum(legal, axis=-1, keepdims=True), 1)
    top, certainty = jnp.max(real, axis=-1), jnp.sum(xlogy(real, real), axis=-1)
    fields = (
        backing == top,
        jnp.sum(uniform * (real == top[..., None]), axis=-1),
        certainty - jnp.sum(jnp.where(real > 0, real * log_policy, 0), axis=-1),
        certainty - jnp.sum(xlogy(real, uniform), axis=-1, where=legal),
        jnp.sum(policy * ~legal, axis=-1),
        jnp.max(policy, axis=-1),
        backing,
    )
    return [jnp.mean(field, axis=-1, dtype=jnp.float32) for field in fields]
