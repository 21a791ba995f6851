"""2048 in pgx's encoding, with its new tiles listed for a search."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.core.actions import inverse_cdf
from muzero_jax.core.types import Spec, TimeStep

_PLANES = 31
# For left, up, right and down: the cells of each line, from the edge that tiles slide to.
_LINES = np.stack([np.rot90(np.arange(16).reshape(4, 4), turns).ravel() for turns in range(4)])
_TILE_ODDS = np.array([0.9, 0.1], np.float32)  # of a 2 and a 4


@dataclasses.dataclass(frozen=True)
class TwentyFortyEight:
    """The state is each cell's power of two, or 0. An outcome is a cell and the tile put there."""

    spec: Spec = Spec(jax.ShapeDtypeStruct((4, 4, _PLANES), bool), 4, 1, 20_000)
    num_outcomes: int = 32

    def reset(self, key: Array) -> TimeStep:
        board = jnp.zeros(16, jnp.int32)
        for draw in jax.random.uniform(key, (2, 1)):
            board = _with_tile(board, inverse_cdf(draw, _odds(board)))
        return _show(board, jnp.float32(0))._replace(first=jnp.bool_(True))

    def step(self, game: Array, key: Array, action: Array) -> TimeStep:
        outcome = inverse_cdf(jax.random.uniform(key, (1,)), self.odds(game, action))
        return self.resolve(game, key, action, outcome)

    def odds(self, game: Array, action: Array) -> Array:
        return _odds(_slide(game, action)[0])

    def resolve(self, game: Array, key: Array, action: Array, outcome: Array) -> TimeStep:
        board, points = _slide(game, action)
        return _show(_with_tile(board, outcome), points)


def _slide(board: Array, action: Array) -> tuple[Array, Array]:
    lines = _packed(board[jnp.asarray(_LINES)[action]].reshape(4, 4))
    cells, points = list(lines.T), jnp.float32(0)
    for i in range(3):
        merges = (cells[i] > 0) & (cells[i] == cells[i + 1])
        cells[i], cells[i + 1] = cells[i] + merges, jnp.where(merges, 0, cells[i + 1])
        points += jnp.sum(jnp.where(merges, 1 << cells[i], 0), dtype=jnp.float32)
    lines = _packed(jnp.stack(cells, axis=1))
    return lines.ravel()[jnp.asarray(np.argsort(_LINES))[action]], points


def _packed(lines: Array) -> Array:
    place = jnp.cumsum(lines > 0, axis=1) - 1
    return jnp.sum(
        lines[:, :, None] * (place[:, :, None] == np.arange(4)[None, None]), 1, jnp.int32
    )


def _odds(board: Array) -> Array:
    # Only a finished game leaves no room, and then any outcome will do.
    empty = (board == 0) | jnp.all(board > 0)
    return jnp.outer(empty / jnp.sum(empty, dtype=jnp.float32), jnp.asarray(_TILE_ODDS)).ravel()


def _with_tile(board: Array, outcome: Array) -> Array:
    here = (np.arange(16) == outcome // 2) & (board == 0)
    return jnp.where(here, 1 + outcome % 2, board).astype(jnp.int32)


def _show(board: Array, points: Array) -> TimeStep:
    lines = board[_LINES].reshape(4, 4, 4)
    near, far = lines[..., :-1], lines[..., 1:]
    legal = jnp.any((far > 0) & ((near == 0) | (near == far)), axis=(1, 2))
    over = ~jnp.any(legal)
    obs = jax.nn.one_hot(board.reshape(4, 4), _PLANES, dtype=bool)
    return TimeStep(obs, legal | over, points, jnp.float32(~over), jnp.bool_(False), over, board)
