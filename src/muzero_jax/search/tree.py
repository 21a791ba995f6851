"""The compact search tree: one record per node, and no statistics per unvisited action."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax.search.table import NO_NODE, Record, row_indices


class Candidates(NamedTuple):
    """The root actions that the search can reach, `[B, R]`."""

    action: Array  # -1 for the entry that stands for all the others
    logits: Array
    prior: Array
    noise: Array
    lots: Array
    legal: Array
    num_legal: Array  # [B] of all the actions
    child: Array  # 0 until visited
    standing: Array  # [B, 3, R] a copy of each child's words from `pending` to `q`, close together
    earlier_visits: Array | None  # from before the current call, in a tree that can be reused

    @property
    def records(self) -> Record:
        """The children's `pending`, `visits` and `q`, which are 0 until visited."""
        return Record(self.standing, "pending", axis=-2)


class Layout(NamedTuple):
    """How a tree is stored. Only a search that would choose the same can grow it."""

    capacity: int  # simulations
    candidates: int  # root actions
    slots: int  # per interior node
    outcomes: int  # chance outcomes, numbered after the actions
    compact: bool  # slots are in the order tried, not by action
    max_depth: int | None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class CompactTree:
    """A batch of trees. Node 0 is the root, and simulation `i` creates node `i + 1`.

    The attributes of `mctx.Tree` can be read from it too; each read builds that dense array.
    """

    nodes: Array  # [B, N, 16], see `table.FIELDS`
    slots: Array  # [B, N, K] each node's children in the order tried (or by action); 0 is none
    logits: Array  # [B, N, A + chance outcomes]
    embeddings: Any  # [B, N, ...]
    candidates: Candidates
    root_invalid_actions: Array  # [B, A]
    root_logits: Array  # [B, A]
    root_value: Array  # [B] the model's estimate
    root_noise: Array | None  # [B, A]
    q_bounds: Array  # [B, 2] the lowest and highest Q that any edge has had
    size: Array  # [B] nodes handed out
    finite: Array  # [B] False once the model or a rule has given a non-finite number
    layout: Layout = dataclasses.field(metadata={"static": True})

    ROOT_INDEX: ClassVar[int] = 0
    NO_PARENT: ClassVar[int] = -1
    UNVISITED: ClassVar[int] = -1

    @property
    def num_actions(self) -> int:
        return self.root_invalid_actions.shape[-1]

    @property
    def num_simulations(self) -> int:
        """The capacity."""
        return self.nodes.shape[-2] - 1

    @property
    def room(self) -> Array:
        """`[B]` simulations that still fit. Further ones are skipped."""
        return self.nodes.shape[-2] - self.size

    @property
    def rows(self) -> Array:
        return row_indices(self.size)

    def replace(self, **changes: Any) -> CompactTree:
        return dataclasses.replace(self, **changes)

    def parts(self, names: tuple[str, ...]) -> dict[str, Array]:
        """Arrays of the tree or of its candidates, for a loop that changes only those."""
        return {n: getattr(self.candidates if n in Candidates._fields else self, n) for n in names}

    def with_parts(self, parts: dict[str, Array]) -> CompactTree:
        listed = {name: part for name, part in parts.items() if name in Candidates._fields}
        own = {name: part for name, part in parts.items() if name not in listed}
        return self.replace(candidates=self.candidates._replace(**listed), **own)

    def summary(self) -> Any:
        """The root's `visit_counts`, `visit_probs`, `value` and `qvalues`, as in mctx."""
        return self._per_tree(_summarise)

    def to_mctx(self, chance_edges: bool = False) -> mctx.Tree:
        """The same search as a dense tree. Like mctx, it drops chance edges unless asked."""
        width = self.logits.shape[-1] if chance_edges else self.num_actions
        return self._per_tree(functools.partial(_densify, width=width))

    def __getattr__(self, name: str) -> Any:
        if name in mctx.Tree.__dataclass_fields__ or name == "qvalues":
            return getattr(self.to_mctx(), name)
        raise AttributeError(f"a search tree has no attribute {name!r}")

    def _per_tree(self, function: Callable[[CompactTree], Any]) -> Any:
        for _ in self.size.shape:
            function = jax.vmap(function)
        return function(self)


def by_action(tree: CompactTree, values: Array) -> Array:
    """Spreads one tree's `[..., R]` values of the candidates over `[..., A]`, with 0 elsewhere."""
    if values.shape[-1] == tree.num_actions:  # then the candidates are all the actions, in order
        return values
    spread = jnp.zeros((*values.shape[:-1], tree.num_actions), values.dtype)
    return spread.at[..., tree.candidates.action].set(
        values, mode="drop", wrap_negative_indices=False
    )


def _summarise(tree: CompactTree) -> Any:
    children = tree.candidates._replace(standing=by_action(tree, tree.candidates.standing)).records
    counts = children.visits.astype(jnp.float32)
    total = jnp.sum(counts)
    return mctx._src.tree.SearchSummary(
        visit_counts=counts,
        visit_probs=jnp.where(total > 0, counts / jnp.maximum(total, 1), 1 / tree.num_actions),
        value=Record(tree.nodes[0]).value,
        qvalues=children.q,
    )


def _densify(tree: CompactTree, width: int) -> mctx.Tree:
    nodes = Record(tree.nodes)
    index = jnp.arange(len(tree.nodes), dtype=jnp.int32)
    has_edge = (nodes.visits > 0) & (index > 0)
    parent = jnp.where(has_edge, nodes.parent, NO_NODE)

    def per_edge(values: Array, fill: int = 0) -> Array:
        edges = jnp.full((len(index), width), fill, values.dtype).at[parent, nodes.action]
        return edges.set(values, mode="drop", wrap_negative_indices=False)

    def where_visited(array: Array) -> Array:
        visited = (nodes.visits > 0).reshape(-1, *[1] * (array.ndim - 1))
        return jnp.where(visited, array, jnp.zeros_like(array))

    noise = tree.root_noise
    return mctx.Tree(
        node_visits=nodes.visits,
        raw_values=nodes.raw_value,
        node_values=nodes.value,
        parents=parent,
        action_from_parent=jnp.where(has_edge, nodes.action, NO_NODE),
        children_index=per_edge(index, CompactTree.UNVISITED),
        children_prior_logits=where_visited(tree.logits[:, :width]),
        children_visits=per_edge(nodes.visits),
        children_rewards=per_edge(nodes.reward),
        children_discounts=per_edge(nodes.discount),
        children_values=per_edge(nodes.value),
        embeddings=jax.tree.map(where_visited, tree.embeddings),
        root_invalid_actions=tree.root_invalid_actions,
        extra_data=None if noise is None else mctx.GumbelMuZeroExtraData(root_gumbel=noise),
    )
