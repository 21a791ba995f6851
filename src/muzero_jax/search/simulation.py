"""One model call's worth of simulations: descend, claim a node, evaluate, back up."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.backup import Backup, back_up, mark_pending
from muzero_jax.search.descent import Edge, descend
from muzero_jax.search.expansion import Opening, claim, evaluate, open_edge
from muzero_jax.search.forms import Form, map_trees, update_trees
from muzero_jax.search.rules import Rule, is_compact
from muzero_jax.search.table import NO_NODE, Record, take, take_row
from muzero_jax.search.tree import CompactTree
from muzero_jax.search.views import Viewer

ModelCall = Callable[[Array, Any], Any]
"""`(action, embedding) -> (output, embedding)`."""


class Selection(NamedTuple):
    edge: Edge
    opening: Opening
    leaf: Array  # NO_NODE if the simulation is skipped


@dataclasses.dataclass(frozen=True)
class Simulations:
    """What stays the same over the simulations of one call to a search."""

    root_rule: Rule
    interior_rule: Rule
    backup: Backup
    max_depth: int | Array | None
    budget: int | Array
    key: Array  # for rules that draw random numbers
    form: Form

    def one_leaf(self, tree: CompactTree, simulation: Array, model: ModelCall) -> CompactTree:
        tree, chosen = self._select(tree, simulation, many_leaves=False)
        tree, answers = _evaluate(tree, jax.tree.map(lambda x: x[:, None], chosen), model)

        def finish(tree: CompactTree, row: Array) -> CompactTree:
            tree = claim(tree, row, *take_row(chosen, row))
            answer = Record(take(answers[:, 0], row), "reward")
            return back_up(tree, row, take(chosen.leaf, row), answer, self.backup, False)

        return self._update(finish, tree)

    def many_leaves(self, tree: CompactTree, simulations: Array, model: ModelCall) -> CompactTree:
        def reserve(tree: CompactTree, simulation: Array) -> tuple[CompactTree, Selection]:
            tree, chosen = self._select(tree, simulation, many_leaves=True)

            def mark(tree: CompactTree, row: Array) -> CompactTree:
                tree = claim(tree, row, *take_row(chosen, row))
                return mark_pending(tree, row, take(chosen.leaf, row))

            return self._update(mark, tree), chosen

        tree, chosen = lax.scan(reserve, tree, simulations)
        chosen = jax.tree.map(jnp.transpose, chosen)
        tree, answers = _evaluate(tree, chosen, model)

        def finish(tree: CompactTree, row: Array) -> CompactTree:
            def one(lane: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
                answer = Record(take(answers, row, lane), "reward")
                before = tree.replace(nodes=state[0], q_bounds=state[1])
                after = back_up(
                    before, row, take(chosen.leaf, row, lane), answer, self.backup, True
                )
                return after.nodes, after.q_bounds

            lanes = jnp.int32(len(simulations))
            nodes, q_bounds = lax.fori_loop(jnp.int32(0), lanes, one, (tree.nodes, tree.q_bounds))
            return tree.replace(nodes=nodes, q_bounds=q_bounds)

        return self._update(finish, tree)

    def _select(
        self, tree: CompactTree, simulation: Array, many_leaves: bool
    ) -> tuple[CompactTree, Selection]:
        def find(row: Array, form: Form) -> tuple[Edge, Opening]:
            def key_at(depth: Array) -> Array:
                key = jax.random.fold_in(self.key, simulation)
                return jax.random.fold_in(jax.random.fold_in(key, row), depth)

            viewer = Viewer(tree, row, key_at, many_leaves)
            candidates = take_row(tree.candidates, row)
            edge = descend(
                viewer,
                viewer.root(candidates, simulation, self.budget),
                candidates.child,
                root_rule=self.root_rule,
                interior_rule=self.interior_rule,
                max_depth=self.max_depth,
                form=form,
            )
            return edge, open_edge(tree, row, edge, is_compact(self.interior_rule))

        edge, opening = map_trees(find, tree.rows, self.form)
        runs = (simulation < self.budget) & (edge.score != -jnp.inf) & (tree.room > 0)
        leaf = jnp.where(runs, jnp.where(edge.child > 0, edge.child, tree.size), NO_NODE)
        finite = tree.finite & (edge.score < jnp.inf) & ~jnp.isnan(opening.logit)
        return tree.replace(size=tree.size + runs, finite=finite), Selection(edge, opening, leaf)

    def _update(
        self, update: Callable[[CompactTree, Array], CompactTree], tree: CompactTree
    ) -> CompactTree:
        """Runs `update` with only the arrays that it may change as its state."""

        def changing(tree: CompactTree) -> tuple[Array, ...]:
            return tree.nodes, tree.slots, tree.candidates.child, tree.q_bounds

        def rebuilt(state: tuple[Array, ...]) -> CompactTree:
            nodes, slots, child, q_bounds = state
            candidates = tree.candidates._replace(child=child)
            return tree.replace(nodes=nodes, slots=slots, candidates=candidates, q_bounds=q_bounds)

        def step(state: tuple[Array, ...], row: Array) -> tuple[Array, ...]:
            return changing(update(rebuilt(state), row))

        return rebuilt(update_trees(step, changing(tree), tree.rows, self.form))


def _evaluate(tree: CompactTree, chosen: Selection, model: ModelCall) -> tuple[CompactTree, Array]:
    return evaluate(tree, chosen.leaf, chosen.edge.parent, chosen.opening.action, model)
