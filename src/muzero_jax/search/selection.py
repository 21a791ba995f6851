"""Applies a rule to a node's children: the best legal one wins."""

import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.extremes import argmax
from muzero_jax.search.halving import SequentialHalving
from muzero_jax.search.node import Node, Root
from muzero_jax.search.noise import LOWEST
from muzero_jax.search.rules import Rule


def best_child(rule: Rule, node: Node, virtual_loss: bool) -> tuple[Array, Array]:
    """The child and its score: -inf if the rule passes, and +inf if it gave NaN."""
    scores = jnp.asarray(rule(node.with_virtual_loss() if virtual_loss else node), jnp.float32)
    if scores.shape != node.visits.shape:
        raise ValueError(
            f"a rule must give one score per child, shape {node.visits.shape}, not {scores.shape}"
        )
    if virtual_loss:
        # A leaf that is already waiting for the model has nothing more to tell.
        scores = jnp.where((node.visits == 0) & (node.pending > 0), -1e30 * node.pending, scores)
    # Only halving may pass, with every score at -inf; otherwise some legal child must win.
    floor = -jnp.inf if isinstance(rule, SequentialHalving) else LOWEST
    # NaN alone becomes +inf, so that it wins and the winning score gives it away.
    scores = jnp.where(scores > -LOWEST, -LOWEST, scores)
    scores = jnp.where(scores < floor, floor, scores)
    scores = jnp.where(node.legal, jnp.where(scores < jnp.inf, scores, jnp.inf), -jnp.inf)
    if isinstance(node, Root):
        # Apart from the search for their highest, the scores of many roots vectorise.
        return argmax(lax.optimization_barrier(scores), node.lots)
    return argmax(scores)
