"""One model call's worth of simulations: descend and claim, evaluate, back up."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.backup import Backup, back_up, mark_pending, mean_backup, report
from muzero_jax.search.descent import Edge, descend
from muzero_jax.search.evaluation import ModelCall, evaluate
from muzero_jax.search.expansion import Opening, claim, open_edge
from muzero_jax.search.forms import Form, form_of, sealed, update_trees
from muzero_jax.search.halving import SequentialHalving
from muzero_jax.search.rules import Rule, is_compact
from muzero_jax.search.selection import best_child
from muzero_jax.search.sweep import Trail, mark_trail, sweep_down, sweep_up
from muzero_jax.search.table import NO_NODE, Record, put, read, take, take_row
from muzero_jax.search.tree import CompactTree
from muzero_jax.search.views import Crown, Viewer

# Roots with few candidates are too narrow for vector registers, but several abreast are not.
_FEW_CANDIDATES, _FEWEST_ABREAST = 20, 8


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
    levels: int | None  # a bound on the depth, which gives loops a fixed length

    def run(self, tree: CompactTree, done: Array, lanes: int, model: ModelCall) -> CompactTree:
        """Runs the `lanes` simulations after the first `done`, in every tree."""
        tree, picks, trails = self._select(tree, done, lanes)
        leaf, parent, action, sound, _ = jnp.unstack(picks, axis=-1)
        tree, answers = evaluate(tree, leaf, parent, action, model)
        tree = tree.replace(
            size=tree.size + jnp.sum(leaf != NO_NODE, axis=-1, dtype=jnp.int32),
            finite=tree.finite & jnp.all(sound > 0, axis=-1),
        )

        written = ("nodes", "standing", "q_bounds")

        def finish(parts: dict[str, Array], row: Array) -> dict[str, Array]:
            def one(lane: Array, parts: dict[str, Array]) -> dict[str, Array]:
                answer = Record(take(answers, row, lane), "reward")
                leaf, *_, root_slot = jnp.unstack(take(picks, row, lane), axis=-1)
                now, pending = tree.with_parts(parts), lanes > 1
                if trails is not None and self.backup is mean_backup:
                    trail = Trail(*(lax.dynamic_index_in_dim(x, lane, 1, False) for x in trails))
                    now = sweep_up(now, leaf, answer, trail, pending)
                else:
                    now = back_up(now, row, leaf, answer, self.backup, pending, self._levels(row))
                return report(now, row, root_slot).parts(written)

            return _repeat(lanes, one, parts, form_of(row))

        return tree.with_parts(update_trees(finish, tree.parts(written), tree.size, self.form))

    def _select(
        self, tree: CompactTree, done: Array, lanes: int
    ) -> tuple[CompactTree, Array, Trail | None]:
        """Claims each lane's leaf. Picks are `[B, lanes, 5]`.

        They hold the leaf, its parent, its action, whether all was finite, and the root's slot.
        """

        written = ("nodes", "slots", "child") + (("standing",) if lanes > 1 else ())
        at_roots = self._choose_abreast(tree, done) if lanes == 1 else None

        def select(state: Any, row: Array) -> Any:
            def one(lane: Array, carry: Any) -> Any:
                (linked, kept), size = carry
                now = tree.with_parts(linked)
                first, edge, opening, trail = self._find(now, row, at_roots, done + lane, lanes > 1)
                runs = (size < take(self.final_size, row)) & (edge.score != -jnp.inf)
                leaf = jnp.where(runs, jnp.where(edge.child > 0, edge.child, size), NO_NODE)
                now = claim(now, row, first, edge, opening, leaf)
                if lanes > 1:
                    if trail is None:
                        now = mark_pending(now, row, leaf, self._levels(row))
                    else:
                        now = mark_trail(now, leaf, trail)
                    now = report(now, row, first.slot)
                sound = (edge.score < jnp.inf) & ~jnp.isnan(opening.logit)
                pick = jnp.stack([leaf, edge.parent, opening.action, sound, first.slot], axis=-1)
                kept = jax.tree.map(lambda old, x: put(old, (row, lane), x), kept, (pick, trail))
                return (now.parts(written), kept), size + runs

            return _repeat(lanes, one, (state, take(tree.size, row)), form_of(row))[0]

        picks = jnp.zeros_like(tree.size, shape=(len(tree.size), lanes, 5))
        trails = None
        if self.form == "sweep":
            zeros = jnp.zeros_like(tree.root_value, shape=(*picks.shape[:2], tree.nodes.shape[1]))
            trails = Trail(zeros > 0, zeros, zeros)
        state = (tree.parts(written), (picks, trails))
        linked, (picks, trails) = update_trees(select, state, tree.size, self.form)
        return tree.with_parts(linked), picks, trails

    def _viewer(
        self, tree: CompactTree, simulation: Array, many_leaves: bool, row: Array
    ) -> Viewer:
        def key_at(depth: Array) -> Array:
            key = jax.random.fold_in(self.key, simulation)
            return jax.random.fold_in(jax.random.fold_in(key, row), depth)

        return Viewer(tree, row, key_at, many_leaves)

    def _choose_at_root(
        self, tree: CompactTree, simulation: Array, many_leaves: bool, row: Array, own: Crown
    ) -> tuple[Array, Array]:
        root = self._viewer(tree, simulation, many_leaves, row).root(own, simulation, self.budget)
        # Halving spreads a wave over the root's children itself, and must rank them on real values.
        return best_child(self.root_rule, root, many_leaves and not self._halving)

    def _choose_abreast(self, tree: CompactTree, simulation: Array) -> tuple[Array, Array] | None:
        """Every root's choice, where that beats making it in the serial form's kernel."""
        batch_size, count = tree.candidates.child.shape
        if self.form != "serial" or batch_size < _FEWEST_ABREAST or count > _FEW_CANDIDATES:
            return None
        # What XLA would otherwise hoist out of the loop costs more to compile than to redo.
        candidates, _ = lax.optimization_barrier((tree.candidates, simulation))
        choose = functools.partial(self._choose_at_root, tree, simulation, False)
        return jax.vmap(choose)(tree.rows, Crown(tree.nodes[:, 0], candidates))

    @property
    def _halving(self) -> bool:
        return isinstance(self.root_rule, SequentialHalving)

    def _levels(self, rows: Array) -> int | None:
        return self.levels if rows.ndim else None

    def _find(
        self,
        tree: CompactTree,
        rows: Array,
        at_roots: tuple[Array, Array] | None,
        simulation: Array,
        many_leaves: bool,
    ) -> tuple[Edge, Edge, Opening, Trail | None]:
        """The path's first edge and its last, and the action of the last."""
        form = form_of(rows)

        def find(tree: CompactTree, row: Array) -> tuple[Edge, Edge, Opening, Trail | None]:
            if at_roots is None:
                own = Crown(
                    take(tree.nodes, row, jnp.zeros_like(row)), take_row(tree.candidates, row)
                )
                slot, score = self._choose_at_root(tree, simulation, many_leaves, row, own)
            else:
                slot, score = take_row(at_roots, row)
            child, zero = take(tree.candidates.child, row, slot), jnp.zeros_like(slot)
            first = Edge(zero, slot, child, zero + 1, score)
            viewer, trail = self._viewer(tree, simulation, many_leaves, row), None
            if self.form == "sweep":
                edge, trail = sweep_down(
                    viewer, first, rule=self.interior_rule, max_depth=self.max_depth
                )
            else:
                edge = descend(
                    viewer,
                    first,
                    rule=self.interior_rule,
                    max_depth=self.max_depth,
                    form=form,
                    shallow=self._halving,
                    levels=self._levels(rows),
                )
            if many_leaves and not self._halving:
                # A leaf that already awaits the model must not gain visits for that.
                # Unsealed, JAX 0.10 repeats this read after `claim`, and copies the tree for it.
                visits = sealed(lambda node: read(tree.nodes, row, node).visits, form)(edge.child)
                collides = (edge.child > 0) & (visits == 0)
                edge = edge._replace(score=jnp.where(collides, -jnp.inf, edge.score))
            return (
                first,
                edge,
                open_edge(tree, row, edge, is_compact(self.interior_rule), form),
                trail,
            )

        if self.form == "one_hot":
            found = jax.vmap(find)(jax.tree.map(lambda x: x[:, None], tree), rows)
        else:
            found = jax.vmap(find, (None, 0))(tree, rows) if rows.ndim else find(tree, rows)
        # The barrier ends the reads before `claim` writes, or XLA would copy the tree for them.
        return lax.optimization_barrier(found)


def _repeat[T](count: int, step: Callable[[Array, T], T], state: T, form: Form) -> T:
    """`lax.fori_loop`, with no loop to compile for a single step."""
    if count == 1:
        return step(jnp.int32(0), state)
    if form != "serial":
        lanes = lax.iota(jnp.int32, count)
        return lax.scan(lambda state, lane: (step(lane, state), None), state, lanes)[0]
    return lax.fori_loop(jnp.int32(0), jnp.int32(count), sealed(step), state)
