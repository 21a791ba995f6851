"""Q transforms: they fill in unvisited children and bring Q to the scale that a rule expects."""

import functools
from collections.abc import Callable
from typing import Any

import chex
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax.search.extremes import highest, in_one_pass, lowest, total
from muzero_jax.search.node import Node
from muzero_jax.search.rules import QTransform, compact, is_compact


def q_by_min_max(min_value: chex.Numeric, max_value: chex.Numeric) -> QTransform:
    """Scales known bounds to [0, 1]. Unvisited children get 0."""

    @compact
    def transform(node: Node) -> Array:
        return jnp.where(node.visits > 0, (node.q - min_value) / (max_value - min_value), 0)

    return transform


def q_by_parent_and_siblings(epsilon: chex.Numeric = 1e-8) -> QTransform:
    """Scales the range of the node's value and its children's Q to [0, 1]. Unvisited get 0."""

    @compact
    def transform(node: Node) -> Array:
        seen = jnp.where(node.visits > 0, node.q, node.value)
        low, high = in_one_pass(lowest(seen), highest(seen))
        low, high = jnp.minimum(node.value, low), jnp.maximum(node.value, high)
        return jnp.where(node.visits > 0, (node.q - low) / jnp.maximum(high - low, epsilon), 0)

    return transform


def q_by_tree_min_max(known_bounds: tuple[float, float] = (jnp.inf, -jnp.inf)) -> QTransform:
    """The MuZero paper's: scales by the extremes of Q over the whole tree. Unvisited get 0."""

    @compact
    def transform(node: Node) -> Array:
        low = jnp.minimum(node.tree.q_min, known_bounds[0])
        high = jnp.maximum(node.tree.q_max, known_bounds[1])
        spread = high > low
        scaled = (node.q - jnp.where(spread, low, 0)) / jnp.where(spread, high - low, 1)
        return jnp.where(node.visits > 0, scaled, 0)

    return transform


def q_completed_by_mix_value(
    value_scale: chex.Numeric = 0.1,
    maxvisit_init: chex.Numeric = 50.0,
    rescale_values: bool = True,
    use_mixed_value: bool = True,
    epsilon: chex.Numeric = 1e-8,
) -> QTransform:
    """Gumbel MuZero's: unvisited children get the mixed value, and the scale grows with visits."""

    @compact
    def transform(node: Node) -> Array:
        visited = node.visits > 0
        # Scaled up, so that a child with no prior still counts and nothing underflows.
        weights = jnp.where(visited, node.prior * 2.0**24 + 2.0**-102, 0)
        mass, gain, low, high, most_visits, unvisited = in_one_pass(
            total(weights),
            # From the raw value, so that equal values leave no rounding error to be rescaled.
            total(weights * (node.q - node.raw_value)),
            lowest(jnp.where(visited, node.q, jnp.inf)),
            highest(jnp.where(visited, node.q, -jnp.inf)),
            highest(node.visits),
            total(node.exists & ~visited),
        )
        fill = node.raw_value
        if use_mixed_value:
            count = node.total_visits.astype(jnp.float32)
            fill += (count - 1) * gain / (count * mass + 2.0**-126)
        scale = (maxvisit_init + most_visits.astype(jnp.float32)) * value_scale
        q = jnp.where(visited, node.q, fill)
        if not rescale_values:
            return scale * q
        low = jnp.where((unvisited > 0) & (fill < low), fill, low)
        high = jnp.where((unvisited > 0) & (fill > high), fill, high)
        return (q - low) * (scale / jnp.maximum(high - low, epsilon))

    return transform


_FROM_MCTX: dict[Callable[..., Any], Callable[..., QTransform]] = {
    mctx.qtransform_by_min_max: q_by_min_max,
    mctx.qtransform_by_parent_and_siblings: q_by_parent_and_siblings,
    mctx.qtransform_completed_by_mix_value: q_completed_by_mix_value,
}


def from_mctx(qtransform: Callable[..., Any]) -> QTransform | None:
    """Our twin of one of mctx's transforms, or None for a function of mctx's dense tree."""
    if is_compact(qtransform):
        return qtransform
    options: dict[str, Any] = {}
    while isinstance(qtransform, functools.partial) and not qtransform.args:
        options = qtransform.keywords | options
        qtransform = qtransform.func
    for theirs, ours in _FROM_MCTX.items():
        if qtransform is theirs:
            return ours(**options)
    return None
