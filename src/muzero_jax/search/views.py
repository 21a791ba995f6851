"""Builds the `Node` that a rule sees from one tree's records."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.node import Node, Root, WholeTree
from muzero_jax.search.noise import LOWEST
from muzero_jax.search.table import Record, read, read_span, take
from muzero_jax.search.tree import Candidates, CompactTree


class Crown(NamedTuple):
    """A root's record and its candidates."""

    words: Array
    candidates: Candidates


class Viewer(NamedTuple):
    """One tree of a batch, during one simulation."""

    tree: CompactTree
    row: Array
    key_at: Callable[[Array], Array]  # from a depth
    many_leaves: bool = False

    def root(self, own: Crown, simulation: Array, budget: int | Array) -> Root:
        candidates = own.candidates
        earlier = 0 if candidates.earlier_visits is None else candidates.earlier_visits
        shared = self._shared(Record(own.words), jnp.zeros_like(self.row), None, candidates.records)
        return Root(
            logits=candidates.logits,
            prior=candidates.prior,
            legal=candidates.legal,
            exists=jnp.ones_like(candidates.legal),
            noise=candidates.noise,
            lots=candidates.lots,
            sent=shared["visits"] + shared["pending"] - earlier,
            num_legal=candidates.num_legal,
            simulation=simulation,
            budget=budget,
            **shared,
        )

    def every_action(self, node: Array, depth: Array, children: Array) -> Node:
        raw = take(self.tree.logits, self.row, node).astype(jnp.float32)
        own = read(self.tree.nodes, self.row, node)
        logits = jax.nn.log_softmax(jnp.maximum(raw, LOWEST))
        return Node(
            logits=logits,
            prior=jnp.exp(logits),
            legal=raw != -jnp.inf,
            exists=jnp.ones(logits.shape, bool),
            **self._shared(own, depth, children > 0, self._read(children, "q")),
        )

    def compact(self, node: Array, depth: Array, children: Array, count: int | None) -> Node:
        """The children tried so far, then the next one, then all the others as one.

        Given as a constant, their `count` lets the compiler drop every test for padding.
        """
        own = read(self.tree.nodes, self.row, node)
        tried = self._read(children[:count], "prior", len(children))
        slot = lax.iota(jnp.int32, len(children))
        num_tried = own.num_children if count is None else count

        def entries(of_tried: Array, of_next: Array, of_rest: Array, padding: float) -> Array:
            others = jnp.where(slot == num_tried + 1, of_rest, padding)
            return jnp.where(
                slot < num_tried, of_tried, jnp.where(slot == num_tried, of_next, others)
            )

        return Node(
            logits=entries(tried.logit, own.next_logit, own.rest_logit, -jnp.inf),
            prior=entries(tried.prior, own.next_prior, own.rest_prior, 0.0),
            legal=(slot < num_tried) | ((slot == num_tried) & (own.next_logit > -jnp.inf)),
            exists=slot <= num_tried + 1,
            **self._shared(own, depth, slot < num_tried, tried),
        )

    def _read(self, children: Array, last: str, width: int = 0) -> Record:
        first = "pending" if self.many_leaves else "visits"
        return read_span(self.tree.nodes, self.row, children, first, last, width)

    def _shared(
        self, own: Record, depth: Array, has_node: Array | None, records: Record
    ) -> dict[str, Any]:
        """Without `has_node`, the records of unvisited children must be zeros."""
        # Unless it can be waiting for the model, a node has a visit: saying so saves tests.
        sure = has_node is not None and not self.many_leaves
        visits = jnp.maximum(records.visits, 1) if sure else records.visits
        children = {
            "visits": visits,
            "q": records.q,
            "pending": records.pending if self.many_leaves else jnp.zeros_like(visits),
        }
        if has_node is not None:
            children = {name: jnp.where(has_node, x, 0) for name, x in children.items()}
        return {
            **children,
            "value": own.value,
            "raw_value": own.raw_value,
            "total_visits": own.visits,
            "depth": depth,
            "draw_key": lambda: self.key_at(depth),
            "read_tree": self._whole_tree,
        }

    def _whole_tree(self) -> WholeTree:
        nodes = Record(take(self.tree.nodes, self.row))
        low, high = take(self.tree.q_bounds, self.row)
        return WholeTree(nodes.visits, nodes.value, nodes.q, nodes.parent, low, high)
