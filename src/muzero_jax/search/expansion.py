"""The second step of a simulation: find the chosen edge's action, and give it a node."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.descent import Edge
from muzero_jax.search.exponential import exp_below_zero
from muzero_jax.search.extremes import highest, in_one_pass, lowest, total
from muzero_jax.search.forms import Form, sealed
from muzero_jax.search.noise import LOWEST
from muzero_jax.search.table import NO_NODE, put, read, take, write
from muzero_jax.search.tree import CompactTree


class Opening(NamedTuple):
    """The action of an edge, and what taking it leaves of the parent's untried actions."""

    action: Array
    shares: Array  # [6] the logit and the prior of this action, of the next, and of the rest

    @property
    def logit(self) -> Array:
        return self.shares[..., 0]


def open_edge(tree: CompactTree, row: Array, edge: Edge, compact: bool, form: Form) -> Opening:
    """Finds one tree's action: the root's candidate, the child's own, or the next by prior."""
    action = read(tree.nodes, row, edge.child).action if compact else edge.slot
    action = jnp.where(edge.parent == 0, take(tree.candidates.action, row, edge.slot), action)
    known = Opening(jnp.maximum(action, 0), jnp.zeros_like(edge.score, shape=6))
    if not compact:
        return known
    return lax.cond(
        (edge.parent == 0) | (edge.child > 0),
        lambda: known,
        sealed(lambda: _next_by_prior(tree, row, edge), form),
    )


def _next_by_prior(tree: CompactTree, row: Array, edge: Edge) -> Opening:
    logits = take(tree.logits, row, edge.parent)
    last_child = take(tree.slots, row, edge.parent, jnp.maximum(edge.slot - 1, 0))
    last_action = read(tree.nodes, row, last_child.astype(jnp.int32)).action
    index = lax.iota(jnp.int32, len(logits))
    is_first = edge.slot == 0
    last = take(logits, last_action)
    tried = ~is_first & ((logits > last) | ((logits == last) & (index <= last_action)))
    untried = jnp.where(tried, -jnp.inf, logits)
    best, num_nan = in_one_pass(highest(untried), total(jnp.isnan(logits)))
    action, num_best, below_best = in_one_pass(
        lowest(jnp.where(untried < best, len(logits) - 1, index)),
        total(untried == best),
        highest(jnp.where(untried < best, untried, -jnp.inf)),
    )
    runner_up = jnp.where(num_best > 1, best, below_best)
    # Masses are relative to the runner-up, so that they keep their precision however small.
    masses = exp_below_zero(untried - jnp.maximum(runner_up, LOWEST))
    (mass,) = in_one_pass(total(jnp.where(index == action, 0, masses)))
    gap = runner_up - jnp.maximum(best, LOWEST)
    ratio, rest = exp_below_zero(gap), jnp.maximum(mass - 1, 0)
    # A first child fixes the softmax's denominator. Later ones follow from the one before.
    parent = read(tree.nodes, row, edge.parent)
    logit = jnp.where(is_first, -jnp.log(1 + ratio * mass), parent.next_logit)
    prior = jnp.where(is_first, 1 / (1 + ratio * mass), parent.next_prior)
    # As one vector they are one function to compile.
    shares = [
        *(jnp.where((best < jnp.inf) & (num_nan == 0), logit, jnp.nan), prior),
        *(logit + gap, prior * ratio),
        *(logit + gap + jnp.log(rest), prior * ratio * rest),
    ]
    return Opening(action, jnp.stack(shares))


def claim(
    tree: CompactTree, row: Array, first: Edge, edge: Edge, opening: Opening, leaf: Array
) -> CompactTree:
    """Links `leaf` to its `edge` if that is new, in one tree or all. The path began at `first`."""
    # The action is never negative. Testing it orders these writes after the reads that found it,
    # for which JAX 0.10 would otherwise copy the tree.
    is_new = (leaf > 0) & (edge.child == 0) & (opening.action >= 0)
    # Writes that are not wanted go to parts of the root that nothing reads.
    parent = jnp.where(is_new, edge.parent, 0)
    logit, prior, *frontier = jnp.unstack(opening.shares, axis=-1)
    next_logit, next_prior, rest_logit, rest_prior = frontier
    nodes = write(
        tree.nodes,
        row,
        jnp.where(is_new, leaf, 0),
        logit=logit,
        prior=prior,
        parent=jnp.where(is_new, edge.parent, NO_NODE),
        action=opening.action,
    )
    nodes = write(
        nodes,
        row,
        parent,
        num_children=edge.slot + 1,
        next_logit=next_logit,
        next_prior=next_prior,
        rest_logit=rest_logit,
        rest_prior=rest_prior,
    )
    first_step = jnp.where(is_new & (parent == 0), leaf, first.child)
    children = put(tree.candidates.child, (row, first.slot), first_step)
    return tree.replace(
        nodes=nodes,
        slots=put(tree.slots, (row, parent, edge.slot), leaf),
        candidates=tree.candidates._replace(child=children),
    )
