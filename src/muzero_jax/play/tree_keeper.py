"""One search tree that lives from move to move, and the programs that work on it."""

from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array

from muzero_jax.core.types import Model, PyTree, TimeStep
from muzero_jax.search import CompactTree, Search, compact, puct
from muzero_jax.search.node import Node
from muzero_jax.search.table import write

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
        self._model, self._params, self._key = model, params, jax.random.key(0)
        self._search = Search(puct(_known_bounds), puct(_known_bounds), leaves=leaves)
        self._evaluate = jax.jit(model.root)
        self._plant = jax.jit(self._search.start, static_argnums=2)
        self._advance = jax.jit(self._advanced, donate_argnums=1)
        self._grow = jax.jit(self._grown, donate_argnums=2)
        root = self.evaluate(example)
        self.capacity = self._fitting(root, most, memory)
        self._tree: Any = None
        self.plant(root, np.asarray(example.legal)[0])
        self.grow(1)

    def evaluate(self, step: TimeStep) -> mctx.RootFnOutput:
        return jax.device_get(self._evaluate(self._params, self._key, step))

    def plant(self, root: mctx.RootFnOutput, legal: np.ndarray) -> None:
        self._tree = None  # or both would be in memory
        self._tree = self._plant(self._key, root, self.capacity, ~legal[None])

    def advance(self, node: int, root: mctx.RootFnOutput, legal: np.ndarray) -> None:
        """Keeps what lies below `node`."""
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

    def _fitting(self, root: mctx.RootFnOutput, most: int, memory: int) -> int:
        actions = root.prior_logits.shape[-1]
        embedding = sum(np.asarray(part).nbytes for part in jax.tree.leaves(root.embedding))
        # A node has its record, its logits, its list of children and its embedding.
        slot = 2 if most < 2**15 - 1 or actions > 1024 else 4
        return max(min(most, memory // (64 + (4 + slot) * actions + embedding)), 1)

    def _grown(self, params: PyTree, key: Array, tree: CompactTree, count: Array) -> CompactTree:
        return self._search.grow(params, key, tree, self._model.step, count)

    def _advanced(
        self, key: Array, tree: CompactTree, node: Array, root: mctx.RootFnOutput, invalid: Array
    ) -> CompactTree:
        # The node is hung from the root, so that one program serves any number of moves.
        zero, shortcut = jnp.int32(0), jnp.int32(_SHORTCUT)
        tree = tree.replace(nodes=write(tree.nodes, zero, node, parent=zero, action=shortcut))
        return self._search.advance(key, tree, shortcut[None], root, invalid)
