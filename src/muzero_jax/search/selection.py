"""Applies a rule to a node's children: the best legal one wins."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.extremes import argmax
from muzero_jax.search.forms import Kernel
from muzero_jax.search.halving import SequentialHalving
from muzero_jax.search.node import Node, Root
from muzero_jax.search.noise import LOWEST
from muzero_jax.search.rules import Rule
from muzero_jax.search.tree import Candidates

# Roots with few candidates are too narrow for vector registers, but several abreast are not.
_FEW_CANDIDATES = 20
_FEWEST_ABREAST, _MOST_ABREAST = 8, 32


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
    return argmax(scores, node.lots if isinstance(node, Root) else None)


def choose_abreast(
    choose: Callable[[Array, Candidates], tuple[Array, Array]], candidates: Candidates
) -> tuple[Array, Array] | None:
    """`choose(row, its candidates)` for every root in a kernel, or None where that does not pay."""
    batch_size, count = candidates.child.shape
    width = min(batch_size, _MOST_ABREAST)
    if width < _FEWEST_ABREAST or count > _FEW_CANDIDATES:
        return None

    def choose_some(chosen: tuple[Array, Array], index: Array) -> tuple[Array, Array]:
        first = jnp.minimum(index * width, batch_size - width)
        some = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, first, width), candidates)
        found = jax.vmap(choose)(first + lax.iota(jnp.int32, width), some)
        return jax.tree.map(lambda a, b: lax.dynamic_update_slice(a, b, (first,)), chosen, found)

    slots = jnp.zeros_like(candidates.child, shape=batch_size)
    kernel = Kernel(choose_some, (slots, slots.astype(jnp.float32)), slots[0])
    return kernel.repeat(-(-batch_size // width)) if kernel.fits else None
