"""What a selection rule sees: one node and its children."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from muzero_jax.search.extremes import argmax, in_one_pass, lowest, total


class WholeTree(NamedTuple):
    """The tree that a node belongs to, as it stands now. Unused nodes have no visits."""

    visits: Array  # [N]
    value: Array  # [N]
    q: Array  # [N] of the edge into each node
    parent: Array  # [N]
    q_min: Array  # the lowest and highest Q that any edge has had
    q_max: Array


@dataclasses.dataclass(frozen=True)
class Node:
    """One node of one tree. Vectors have an entry per child, in no particular order.

    An ordinary rule gets every action. A `compact` rule gets the visited children, the best
    unvisited one, and one entry that cannot be chosen and carries the prior of all the others,
    so sums over `prior` and softmaxes over `logits` come out as they would over every action.
    """

    logits: Array  # log of `prior`
    prior: Array
    visits: Array
    q: Array  # reward + discount * the child's value; 0 while unvisited
    legal: Array  # whether the entry can be chosen
    exists: Array  # False for padding, which has no prior and no visits
    value: Array  # this node's backed-up value
    raw_value: Array  # the model's estimate of it
    total_visits: Array  # 1 + sum(visits), and any that stopped here at `max_depth`
    depth: Array
    pending: Array  # simulations through each child that await the model
    draw_key: Callable[[], Array]
    read_tree: Callable[[], WholeTree]

    @property
    def key(self) -> Array:
        """A random key that differs at every visit to every node."""
        return self.draw_key()

    @property
    def tree(self) -> WholeTree:
        return self.read_tree()

    def replace(self, **changes: Any) -> Node:
        return dataclasses.replace(self, **changes)

    def with_virtual_loss(self) -> Node:
        """Counts each pending simulation as a visit that found the worst value seen here."""
        seen = jnp.where(self.visits > 0, self.q, self.value)
        worst, num_pending = in_one_pass(lowest(seen), total(self.pending))
        worst = jnp.minimum(worst, self.value)
        visits = self.visits + self.pending
        lost = self.pending / jnp.maximum(visits, 1)
        return self.replace(
            q=self.q + lost.astype(self.q.dtype) * (worst - self.q),
            visits=visits,
            total_visits=self.total_visits + num_pending,
        )


@dataclasses.dataclass(frozen=True)
class Root(Node):
    """The root, which also knows its noise and how far the search has come."""

    noise: Array  # Gumbel noise per child, or zeros
    lots: Array  # they settle ties
    sent: Array  # simulations that this call has sent through each child
    num_legal: Array
    simulation: Array  # index within this call
    budget: int | Array  # simulations in this call

    def best(self, scores: Array) -> Array:
        """The legal child with the highest score, uniformly at random among equals."""
        return argmax(jnp.where(self.legal, scores.astype(jnp.float32), -jnp.inf), self.lots)[0]
