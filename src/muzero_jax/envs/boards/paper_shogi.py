"""Shogi in AlphaZero's encoding: 9x9x362 planes and 9x9x139 moves, both from the mover's side."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pgx._src.games import shogi as rules

from muzero_jax.core.types import Spec, TimeStep
from muzero_jax.envs.boards import grids
from muzero_jax.envs.boards.shogi import occurrences
from muzero_jax.envs.pgx_game import PgxGame

_HISTORY, _PIECES, _REPEATS, _IN_HAND = 8, 28, 3, 14
_FRAME = _PIECES + _REPEATS + _IN_HAND
_PLANES = _HISTORY * _FRAME + 2
# pgx's directions, in rows and columns of the observation: eight lines, then the knight's jumps.
_LINES = [(-1, 0), (-1, -1), (-1, 1), (0, -1), (0, 1), (1, 0), (1, -1), (1, 1)]
_JUMPS = [(-2, -1), (-2, 1)]
_DIRECTIONS = len(_LINES) + len(_JUMPS)
_SQUARES = grids.shogi(9, 9, 1)[..., 0]  # pgx's number for each cell


def _move_table() -> np.ndarray:
    """Each move as pgx's action, or -1 if it leaves the board: `[row, column, 139]`."""
    slides = [(i, far * r, far * c) for i, (r, c) in enumerate(_LINES) for far in range(1, 9)]
    moves = slides + [(len(_LINES) + i, r, c) for i, (r, c) in enumerate(_JUMPS)]
    plain = np.full((9, 9, len(moves)), -1)
    for row, column, plane in np.ndindex(plain.shape):
        direction, down, right = moves[plane]
        if 0 <= row + down < 9 and 0 <= column + right < 9:
            plain[row, column, plane] = direction * 81 + _SQUARES[row + down, column + right]
    promoting = np.where(plain < 0, -1, plain + _DIRECTIONS * 81)
    drops = grids.shogi(9, 9, 27)[..., 2 * _DIRECTIONS :]
    return np.concatenate([plain, promoting, drops], axis=-1).astype(np.int32)


_MOVES = _move_table()


class Position(NamedTuple):
    inner: Any
    # The latest positions, newest first, from the mover's side.
    boards: Array  # -1 is empty, 0 to 13 the mover's pieces and 14 to 27 the opponent's
    hands: Array
    repeats: Array  # how often each had occurred before


@dataclasses.dataclass(frozen=True)
class PaperShogi:
    inner: PgxGame  # shogi in pgx's encoding

    @property
    def spec(self) -> Spec:
        counts = [plane for plane in range(_PLANES - 2) if plane % _FRAME >= _PIECES + _REPEATS]
        return dataclasses.replace(
            self.inner.spec,
            observation=jax.ShapeDtypeStruct((9, 9, _PLANES), np.float32),
            num_actions=_MOVES.size,
            action_grid=np.arange(_MOVES.size).reshape(_MOVES.shape),
            scalar_planes=(*counts, _PLANES - 1),
        )

    def reset(self, key: Array) -> TimeStep:
        return _first(self.inner.reset(key))

    def step(self, game: Position, key: Array, action: Array) -> TimeStep:
        return _next(game, self.inner.step(game.inner, key, jnp.asarray(_MOVES.ravel())[action]))

    def begin(self, start: Any, komi: None = None) -> TimeStep:
        return _first(self.inner.begin(start))

    def follow(self, game: Position, action: Array) -> TimeStep:
        return _next(game, self.inner.follow(game.inner, jnp.asarray(_MOVES.ravel())[action]))

    def own_action(self, legal: Array, action: Array) -> Array:
        """The legal move that pgx's encoding calls `action`."""
        return (legal & (action == _MOVES.ravel())).argmax().astype(jnp.int32)


def _first(step: TimeStep) -> TimeStep:
    boards, hands = jnp.full((_HISTORY, 81), -1, jnp.int8), jnp.zeros((_HISTORY, 2, 7), jnp.int8)
    return _encode(step, boards, hands, jnp.zeros(_HISTORY, jnp.int8))


def _next(game: Position, step: TimeStep) -> TimeStep:
    turned = jnp.where(game.boards < 0, -1, (game.boards + _PIECES // 2) % _PIECES)[:, ::-1]
    return _encode(step, turned, game.hands[:, ::-1], game.repeats)


def _encode(step: TimeStep, boards: Array, hands: Array, repeats: Array) -> TimeStep:
    def push(past: Array, newest: Array) -> Array:
        return jnp.concatenate([newest[None].astype(past.dtype), past[:-1]])

    inner: Any = step.game
    x = inner._x
    position = Position(
        inner,
        push(boards, x.board),
        push(hands, x.hand),
        push(repeats, occurrences(inner).sum() - 1),
    )
    # pgx names a move by where it ends and its direction, so one distance fits each.
    origin = jax.vmap(lambda a: rules.Action._from_dlshogi_action(x, a).from_)(jnp.arange(27 * 81))
    fits = (origin[_MOVES] == _SQUARES[..., None]) | (_MOVES >= 2 * _DIRECTIONS * 81)
    legal = (step.legal[_MOVES] & fits & (_MOVES >= 0)).ravel() | inner.terminated
    return step._replace(obs=_planes(position), legal=legal, game=position)


def _planes(position: Position) -> Array:
    def fill(values: Array) -> Array:
        return jnp.broadcast_to(values.astype(jnp.float32), (9, 9, *values.shape))

    x = position.inner._x
    pieces = jax.nn.one_hot(position.boards.T[_SQUARES], _PIECES, dtype=jnp.float32)
    repeats = fill(position.repeats[:, None] > jnp.arange(_REPEATS))
    frames = jnp.concatenate([pieces, repeats, fill(position.hands.reshape(_HISTORY, -1))], -1)
    rest = fill(jnp.stack([x.color, x.step_count / rules.MAX_TERMINATION_STEPS]))
    return jnp.concatenate([frames.reshape(9, 9, -1), rest], -1)
