"""One search tree that lives from move to move, and the programs that work on it."""

from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array, lax

from muzero_jax.core.types import Model, PyTree, TimeStep
from muzero_jax.search import CompactTree, Search, compact, puct
from muzero_jax.search.node import Node
from muzero_jax.search.table import put, take, write

_FIRST_PLAY_REDUCTION = 0.25
_SHORTCUT = -2  # an action that no game has


@compact
def _known_bounds(node: Node) -> Array:
    """Values lie in [-1, 1]. An untried move is taken to be a little worse than its position."""
    return jnp.where(node.visits > 0, node.q, node.value - _FIRST_PLAY_REDUCTION) / 2 + 0.5


class TreeKeeper:
    """The tree is updated in place, and no call compiles anew for another count or position."""

    def __init__(
        self, model: Model, params: PyTree, example: TimeStep, leaves: int, most: int, memory: int
    ) -> None:
        """Has room for `most` simulations, or as many as fit in `memory` bytes."""
        # A tree that was not yet tied to the device would cost each program a second compilation.
        place = jax.device_put(jax.tree.leaves(params)[0]).sharding
        self._params, self._key = jax.device_put((params, jax.random.key(0)), place)
        self._model = model
        self._search = Search(puct(_known_bounds), puct(_known_bounds), leaves=leaves)
        self._evaluate = jax.jit(model.root)
        self._advance = jax.jit(self._advanced, donate_argnums=1)
        self._grow = jax.jit(self._grown, donate_argnums=2)
        root = self.evaluate(example)
        self.capacity = _fitting(root, most, memory)
        shapes = jax.eval_shape(lambda: self._search.start(self._key, root, self.capacity))
        self._tree = jax.device_put(
            jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes), place
        )
        self.advance(0, root, np.asarray(example.legal)[0])
        self.grow(1)

    def use(self, params: PyTree) -> None:
        self._params = jax.device_put(params, self._key.sharding)

    def evaluate(self, step: TimeStep) -> mctx.RootFnOutput:
        return jax.device_get(self._evaluate(self._params, self._key, step))

    def advance(self, node: int, root: mctx.RootFnOutput, legal: np.ndarray) -> None:
        """Keeps what lies below `node` under the new root, and nothing if that is 0."""
        self._tree = self._advance(self._key, self._tree, np.int32(node), root, ~legal[None])

    def grow(self, count: int) -> None:
        self._tree = self._grow(self._params, self._key, self._tree, np.int32(count))

    @property
    def used(self) -> int:
        """Of the capacity. Reading it waits for the search."""
        return int(np.asarray(self._tree.size)[0]) - 1

    @property
    def finite(self) -> bool:
        return bool(np.asarray(self._tree.finite)[0])

    @property
    def words(self) -> np.ndarray:
        """A copy, since the tree's own memory is written again."""
        return np.asarray(self._tree.nodes)[0, : self.used + 1].copy()

    def _grown(self, params: PyTree, key: Array, tree: CompactTree, count: Array) -> CompactTree:
        return self._search.grow(params, key, tree, self._model.step, count)

    def _advanced(
        self, key: Array, tree: CompactTree, node: Array, root: mctx.RootFnOutput, invalid: Array
    ) -> CompactTree:
        """`Search.advance`, at a cost that follows the nodes in use and not the capacity."""
        # The node is hung from the root, so that one program serves any number of moves.
        zero, shortcut = jnp.int32(0), jnp.int32(_SHORTCUT)
        nodes = write(tree.nodes, zero, node, parent=zero, action=shortcut)
        # With its own number for an embedding, each node that is kept tells where it was.
        index = jnp.arange(self.capacity + 1, dtype=jnp.int32)
        numbered = tree.replace(nodes=nodes, embeddings=index[None])
        new = self._search.advance(
            key, numbered, shortcut[None], root.replace(embedding=zero[None]), invalid
        )
        old_index = new.embeddings[0]
        new_index = (
            jnp.zeros_like(index, tree.slots.dtype)
            .at[old_index]
            .set(index.astype(tree.slots.dtype))
        )
        new_index = new_index.at[0].set(0)

        def move_down(to: Array, large: Any) -> Any:
            rows = jax.tree.map(lambda x: take(x, zero, old_index[to]), large)
            # Without the barrier XLA may fuse the reads into the writes, and copy the tree for it.
            slots, *rest = lax.optimization_barrier(rows)
            rows = (new_index[slots], *rest)
            return jax.tree.map(lambda x, row: put(x, (zero, to), row), large, rows)

        def clear(node: Array, slots: Array) -> Array:
            return put(slots, (zero, node), jnp.zeros(slots.shape[-1], slots.dtype))

        large = (tree.slots, tree.logits, tree.embeddings)
        slots, *rest = lax.fori_loop(1, new.size[0], move_down, large)
        slots = lax.fori_loop(new.size[0], tree.size[0], clear, slots)
        logits, embeddings = jax.tree.map(
            lambda x, first: put(x, (zero, zero), first[0]), rest, [new.root_logits, root.embedding]
        )
        return new.replace(slots=slots, logits=logits, embeddings=embeddings)


def _fitting(root: mctx.RootFnOutput, most: int, memory: int) -> int:
    """A node has its record, its logits, its embedding, and a slot for each child."""
    actions = root.prior_logits.shape[-1]
    fixed = 64 + 4 * actions + sum(part.nbytes for part in jax.tree.leaves(root.embedding))
    with_short_slots = min(memory // (fixed + 2 * actions), 2**15 - 2)
    return min(most, max(memory // (fixed + 4 * actions), with_short_slots, 1))
