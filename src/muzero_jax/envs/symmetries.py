"""Mirrorings and rotations of a board that leave the rules unchanged."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.core.types import Spec, Step

Transform = Callable[[np.ndarray], np.ndarray]


def _turned(turns: int, mirrored: bool) -> Transform:
    return lambda board: np.rot90(np.fliplr(board) if mirrored else board, turns)


_SQUARE = [_turned(turns, mirrored) for mirrored in (False, True) for turns in range(4)]
# Not 2048, where symmetries keep an agent from settling on one corner, and halve its score.
_BY_GAME = {
    "tic_tac_toe": _SQUARE,
    "othello": _SQUARE,
    "go": _SQUARE,
    "hex": [_turned(0, False), _turned(2, False)],
    "connect_four": [_turned(0, False), _turned(0, True)],
}


class Symmetries(NamedTuple):
    """For each symmetry, the cell and the action that each new one comes from."""

    cells: np.ndarray  # [G, H * W]
    actions: np.ndarray  # [G, A]

    def turn(self, index: Array, board: Array) -> Array:
        cells = board.reshape(-1, board.shape[-1])
        return cells[jnp.asarray(self.cells)[index]].reshape(board.shape)

    def turn_back(self, index: Array, by_action: Array) -> Array:
        """What was found for each action of a turned board, by the actions of the real one."""
        return by_action[jnp.asarray(np.argsort(self.actions), jnp.int32)[index]]

    def apply(self, index: Array, rows: Step) -> Step:
        """Transforms one `[T]` window."""
        actions = jnp.asarray(self.actions)[index]
        return rows._replace(
            obs=jax.vmap(self.turn, (None, 0))(index, rows.obs),
            legal=rows.legal[:, actions],
            policy=rows.policy[:, actions],
            action=jnp.asarray(np.argsort(self.actions), jnp.int32)[index, rows.action],
        )

    def augment(self, key: Array, rows: Step) -> Step:
        """Gives each of `[B, T]` windows a random symmetry."""
        index = jax.random.randint(key, rows.last.shape[:1], 0, len(self.cells))
        return jax.vmap(self.apply)(index, rows)


def board_symmetries(name: str, spec: Spec) -> Symmetries | None:
    transforms = _BY_GAME.get("go" if name.startswith("go_") else name)
    if transforms is None:
        return None
    height, width, _ = spec.observation.shape
    board = np.arange(height * width).reshape(height, width)
    cells = np.stack([transform(board).ravel() for transform in transforms])
    # Actions are columns, or else cells followed by moves that stay themselves, such as a pass.
    moved = cells[:, : spec.num_actions]
    fixed = np.tile(np.arange(moved.shape[1], spec.num_actions), (len(cells), 1))
    return Symmetries(cells, np.concatenate([moved, fixed], axis=1))
