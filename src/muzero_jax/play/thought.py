"""What a search found, read on the host."""

import dataclasses

import numpy as np

from muzero_jax.search.table import FIELDS, TERMINAL

_RECORD = np.dtype([(name, np.dtype(kind)) for name, kind in FIELDS.items()])


@dataclasses.dataclass(frozen=True)
class Edge:
    """A move in the tree. Its `q` is for the side that makes it."""

    action: int
    prior: float
    visits: int
    q: float | None  # None until it is visited
    node: int | None  # where it leads, for `Nodes.children`


class Nodes:
    """A copy of one tree's node table. Node 0 is the root."""

    def __init__(self, words: np.ndarray, root_prior: np.ndarray) -> None:
        self.records = np.ascontiguousarray(words, np.int32).view(_RECORD)[:, 0]
        self._root_prior = root_prior

    @classmethod
    def unsearched(cls, root_prior: np.ndarray) -> Nodes:
        return cls(np.zeros((1, len(FIELDS)), np.int32), root_prior)

    def __len__(self) -> int:
        return len(self.records)

    def children(self, node: int = 0) -> list[Edge]:
        """The moves that were tried there, most visited first."""
        records = self.records
        found = np.flatnonzero((records["parent"] == node) & (records["visits"] > 0))
        edges = [self._edge(child) for child in found.tolist() if child > 0]
        return sorted(edges, key=lambda edge: (edge.visits, edge.q), reverse=True)

    def line(self, edge: Edge) -> list[int]:
        """The edge's action, and the most visited ones after it."""
        actions = [edge.action]
        while edge.node is not None and (below := self.children(edge.node)):
            edge = below[0]
            actions.append(edge.action)
        return actions

    def wins_at_once(self, edge: Edge) -> bool:
        """By the rules, where the search knows them."""
        return edge.q == 1 and bool(self.records["num_children"][edge.node] == TERMINAL)

    def _edge(self, node: int) -> Edge:
        record = self.records[node]
        action = int(record["action"])
        prior = record["prior"] if record["parent"] else self._root_prior[action]
        return Edge(action, float(prior), int(record["visits"]), float(record["q"]), node)


@dataclasses.dataclass(frozen=True)
class Thought:
    value: float  # for the side to move
    simulations: int  # of this call; `visits` also counts those kept from earlier ones
    seconds: float
    moves: list[Edge]  # every legal one, best first
    variation: list[str]  # the best line, as far as it is legal
    nodes: Nodes

    @property
    def action(self) -> int:
        return self.moves[0].action

    @property
    def move(self) -> str:
        return self.variation[0]

    @property
    def visits(self) -> int:
        return sum(edge.visits for edge in self.moves)
