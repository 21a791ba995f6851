"""The first step of a simulation: follow the rules from the root to an edge to evaluate."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.extremes import argmax, seldom
from muzero_jax.search.forms import Form, sealed
from muzero_jax.search.rules import Rule, is_compact
from muzero_jax.search.selection import best_child
from muzero_jax.search.table import TERMINAL, Record, read, take
from muzero_jax.search.views import Viewer

# Most nodes have few children, so the serial form also compiles the rule for just these many,
# and for up to that many.
_EXACT_COUNTS = (1, 2)
_FEW = 6
_NARROW = 2 * _FEW  # up to this width a case for few children would save little
_MANY_TREES = 8


class Edge(NamedTuple):
    parent: Array
    slot: Array
    child: Array  # 0 if the edge is new
    depth: Array  # of the child
    score: Array  # the root's winning score: -inf if it passes, +inf if any rule gave NaN

    def below(self, slot: Array, child: Array) -> Edge:
        return Edge(self.child, slot, child, self.depth + 1, self.score)


class Stride(NamedTuple):
    """An edge, and a guess at its child that was known before the rule had run."""

    edge: Edge
    guess: Array
    guessed_right: Array


class Chosen(NamedTuple):
    """A rule's choice at one node."""

    slot: Array
    child: Array
    score: Array
    guess: tuple[Array, ...] = ()  # if asked for, the last two fields of a `Stride`


def descend(
    viewer: Viewer,
    edge: Edge,
    *,
    rule: Rule,
    max_depth: int | Array | None,
    form: Form,
    shallow: bool,
    levels: int | None,
) -> Edge:
    """Goes on from an edge of the root. Sequential halving's trees are `shallow`."""
    batch_size, num_actions = len(viewer.tree.slots), viewer.tree.num_actions
    # Of shallow trees, only many narrow ones repay compiling the guesses and the special cases.
    frugal = shallow and (num_actions > _NARROW or batch_size < _MANY_TREES)
    guessing = form == "serial" and not frugal
    step = functools.partial(_step, viewer, rule, form, frugal, guessing)

    def goes_on(edge: Edge) -> Array:
        return enters(edge, read(viewer.tree.nodes, viewer.row, edge.child), max_depth)

    def follow_guesses(edge: Edge) -> Edge:
        # Going on from the guess, and only checking it in the loop's condition, lets a processor
        # start on the next level while it is still working out this one.
        def guessed(stride: Stride) -> Edge:
            return stride.edge._replace(child=stride.guess)

        return lax.while_loop(
            lambda stride: stride.guessed_right & goes_on(guessed(stride)),
            lambda stride: Stride(*step(guessed(stride))),
            Stride(edge, edge.child, edge.child > 0),
        ).edge

    go_on = follow_guesses if guessing else lambda edge: step(edge)[0]
    if levels is None:
        return lax.while_loop(goes_on, go_on, edge)
    return lax.fori_loop(1, levels, lambda _, at: edge_if(goes_on(at), go_on(at), at), edge)


def enters(edge: Edge, child: Record, max_depth: int | Array | None) -> Array:
    """Whether a simulation that takes `edge` goes on below its `child`."""
    is_open = (edge.child > 0) & (child.visits > 0) & (child.num_children != TERMINAL)
    return is_open if max_depth is None else is_open & (edge.depth < max_depth)


def edge_if(condition: Array, then: Edge, otherwise: Edge) -> Edge:
    return jax.tree.map(functools.partial(lax.select, condition), then, otherwise)


def choose_child(
    viewer: Viewer,
    rule: Rule,
    edge: Edge,
    most: int,
    exact: int | None = None,
    guessing: bool = False,
) -> Chosen:
    """The rule's choice at `edge.child`, which has at `most` so many children."""
    children = take(viewer.tree.slots, viewer.row, edge.child)[: most + 2].astype(jnp.int32)
    if is_compact(rule):
        node = viewer.compact(edge.child, edge.depth, children, exact)
    else:
        node = viewer.every_action(edge.child, edge.depth, children)
    slot, score = best_child(rule, node, viewer.many_leaves)
    chosen = Chosen(slot, take(children, slot), score)
    if not guessing:
        return chosen
    likely = argmax(jnp.where(node.visits > 0, node.q, -jnp.inf))[0] if most <= _FEW else slot
    return chosen._replace(guess=(take(children, likely), slot == likely))


def _step(
    viewer: Viewer, rule: Rule, form: Form, frugal: bool, guessing: bool, edge: Edge
) -> tuple[Any, ...]:
    """The next edge, and when `guessing` the rest of a `Stride`."""
    width = viewer.tree.slots.shape[-1]
    specialise = form == "serial" and is_compact(rule)
    cases = _cases(width, viewer.tree.num_actions, frugal) if specialise else [(width, None)]

    def choose(most: int, exact: int | None) -> Chosen:
        with seldom.set(specialise and frugal and most == width):
            return choose_child(viewer, rule, edge, most, exact, guessing)

    def first_child() -> Chosen:
        zero = jnp.zeros_like(edge.slot)
        return Chosen(zero, zero, jnp.zeros_like(edge.score), (zero, zero == 0) if guessing else ())

    branches = {case[0]: sealed(functools.partial(choose, *case), form) for case in cases}
    if is_compact(rule):  # then a node's first child is the one with the highest prior
        branches = {0: first_child} | branches
    tried = read(viewer.tree.nodes, viewer.row, edge.child).num_children
    case = sum((tried > most for most in list(branches)[:-1]), jnp.int32(0))
    slot, child, score, guess = lax.switch(case, list(branches.values()))
    edge = edge._replace(score=jnp.where(score == jnp.inf, score, edge.score))
    return edge.below(slot, child), *guess


def _cases(width: int, num_actions: int, frugal: bool) -> list[tuple[int, int | None]]:
    """The rule is compiled for each of these: (the most children, their count if it is exact)."""
    if frugal and num_actions >= 4 * width:  # then scanning the logits costs more than the rule
        return [(width, None)]
    cases: list[tuple[int, int | None]]
    if width <= _NARROW:
        cases = [(count, count) for count in ((1,) if frugal else _EXACT_COUNTS) if count <= width]
    elif frugal:
        cases = [(2 if width < 2 * _NARROW else _FEW, None)]
    else:
        cases = [*((count, count) for count in _EXACT_COUNTS), (_FEW, None)]
    return cases if cases[-1][0] == width else [*cases, (width, None)]
