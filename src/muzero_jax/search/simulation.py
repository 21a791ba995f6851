"""One model call's worth of simulations: descend and claim, evaluate, back up."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.backup import Backup, back_up, mark_pending
from muzero_jax.search.descent import Edge, descend
from muzero_jax.search.evaluation import ModelCall, evaluate
from muzero_jax.search.expansion import Opening, claim, open_edge
from muzero_jax.search.forms import Form, update_trees
from muzero_jax.search.halving import SequentialHalving
from muzero_jax.search.rules import Rule, is_compact
from muzero_jax.search.table import NO_NODE, Record, put, read, take, take_row
from muzero_jax.search.tree import CompactTree
from muzero_jax.search.views import Viewer

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Simulations:
    """What stays the same over one call to a search."""

    root_rule: Rule
    interior_rule: Rule
    backup: Backup
    max_depth: int | Array | None
    budget: int | Array
    final_size: Array  # [B] of the trees
    key: Array  # for rules that draw random numbers
    form: Form

    def run(self, tree: CompactTree, done: Array, lanes: int, model: ModelCall) -> CompactTree:
        """Runs the `lanes` simulations after the first `done`, in every tree."""
        tree, picks = self._select(tree, done, lanes)
        leaf, parent, action, sound = jnp.unstack(picks, axis=-1)
        tree, answers = evaluate(tree, leaf, parent, action, model)
        tree = tree.replace(
            size=tree.size + jnp.sum(leaf != NO_NODE, axis=-1, dtype=jnp.int32),
            finite=tree.finite & jnp.all(sound > 0, axis=-1),
        )

        def finish(state: tuple[Array, Array], row: Array) -> tuple[Array, Array]:
            def one(lane: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
                answer = Record(take(answers, row, lane), "reward")
                now = tree.replace(nodes=state[0], q_bounds=state[1])
                now = back_up(
                    now, row, take(picks, row, lane)[..., 0], answer, self.backup, lanes > 1
                )
                return now.nodes, now.q_bounds

            return _repeat(lanes, one, state)

        nodes, q_bounds = update_trees(finish, (tree.nodes, tree.q_bounds), tree.size, self.form)
        return tree.replace(nodes=nodes, q_bounds=q_bounds)

    def _select(self, tree: CompactTree, done: Array, lanes: int) -> tuple[CompactTree, Array]:
        """Claims each lane's leaf. Picks are `[B, lanes, 4]`: leaf, parent, action, all finite."""

        def links(tree: CompactTree) -> tuple[Array, Array, Array]:
            return tree.nodes, tree.slots, tree.candidates.child

        def relinked(nodes: Array, slots: Array, child: Array) -> CompactTree:
            candidates = tree.candidates._replace(child=child)
            return tree.replace(nodes=nodes, slots=slots, candidates=candidates)

        def select(state: Any, row: Array) -> Any:
            def one(lane: Array, carry: Any) -> Any:
                (linked, picks), size = carry
                now = relinked(*linked)
                edge, opening = self._find(now, row, done + lane, lanes > 1)
                runs = (size < take(self.final_size, row)) & (edge.score != -jnp.inf)
                leaf = jnp.where(runs, jnp.where(edge.child > 0, edge.child, size), NO_NODE)
                now = claim(now, row, edge, opening, leaf)
                now = mark_pending(now, row, leaf) if lanes > 1 else now
                sound = (edge.score < jnp.inf) & ~jnp.isnan(opening.logit)
                pick = jnp.stack([leaf, edge.parent, opening.action, sound], axis=-1)
                return (links(now), put(picks, (row, lane), pick)), size + runs

            return _repeat(lanes, one, (state, take(tree.size, row)))[0]

        picks = jnp.zeros_like(tree.size, shape=(len(tree.size), lanes, 4))
        linked, picks = update_trees(select, (links(tree), picks), tree.size, self.form)
        return relinked(*linked), picks

    def _find(
        self, tree: CompactTree, rows: Array, simulation: Array, many_leaves: bool
    ) -> tuple[Edge, Opening]:
        form: Form = "batched" if rows.ndim else "serial"

        def find(row: Array) -> tuple[Edge, Opening]:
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
            if many_leaves and not isinstance(self.root_rule, SequentialHalving):
                # A leaf that already awaits the model must not gain visits for that.
                collides = (edge.child > 0) & (read(tree.nodes, row, edge.child).visits == 0)
                edge = edge._replace(score=jnp.where(collides, -jnp.inf, edge.score))
            return edge, open_edge(tree, row, edge, is_compact(self.interior_rule), form)

        # The barrier ends the reads before `claim` writes, or XLA would copy the tree for them.
        return lax.optimization_barrier(jax.vmap(find)(rows) if rows.ndim else find(rows))


def _repeat(count: int, step: Callable[[Array, T], T], state: T) -> T:
    """`lax.fori_loop`, with no loop to compile for a single step."""
    if count == 1:
        return step(jnp.int32(0), state)
    return lax.fori_loop(jnp.int32(0), jnp.int32(count), step, state)
