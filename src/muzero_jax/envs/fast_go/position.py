"""A board with what a game adds to it: whose turn it is, the latest moves, the komi and the end."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from muzero_jax.envs.fast_go.bits import Bits, Grid
from muzero_jax.envs.fast_go.board import Board, arrange, lead, play

REMEMBERED = 7  # moves; older stones all have one age


class Position(NamedTuple):
    board: Board
    recent: Array  # the latest actions, newest first; passes before the start
    moves: Array  # Black plays the even ones
    passes: Array  # in a row
    komi: Array


def opening(grid: Grid, komi: float) -> Position:
    board = Board(*jnp.zeros((len(Board._fields), grid.words), jnp.uint32))
    recent = jnp.full(REMEMBERED, grid.points, jnp.int32)
    return Position(board, recent, jnp.int32(0), jnp.int32(0), jnp.float32(komi))


def advance(grid: Grid, position: Position, move: Bits) -> Position:
    action = grid.action(move)
    return Position(
        play(grid, position.board, move),
        jnp.concatenate([action[None], position.recent[:-1]]),
        position.moves + 1,
        jnp.where(action == grid.points, position.passes + 1, 0),
        position.komi,
    )


def is_over(grid: Grid, position: Position) -> Array:
    return (position.passes >= 2) | (position.moves >= 2 * grid.points)


def outcome(grid: Grid, position: Position) -> Array:
    """For the mover, if the game is scored as it stands."""
    komi = jnp.where(position.moves % 2 == 0, -position.komi, position.komi)
    return jnp.sign(lead(grid, position.board) + komi)


def from_state(grid: Grid, state: Any) -> Position:
    """From the `TimeStep.game` of our Go on pgx."""
    x = state._x
    side = jnp.sign(x.board) * (1 - 2 * x.color)
    ko = grid.single(jnp.where(x.ko < 0, grid.points, x.ko))
    board = arrange(grid, grid.pack(side > 0), grid.pack(side < 0), ko)
    recent = _recent(grid, jnp.abs(x.board_history) == 1)
    return Position(board, recent, x.step_count, x.consecutive_pass_count, state._komi)


def from_observation(grid: Grid, obs: Array, legal: Array) -> Position:
    """From what a row of that game holds, which is enough for planes but not for playing on."""
    planes = obs.reshape(grid.points, -1).T
    own, other, white_to_move = planes[:-1:2], planes[1::2], planes[-1, 0]
    board = arrange(grid, grid.pack(own[0]), grid.pack(other[0]), grid.pack(~legal[:-1]))
    moves = white_to_move.astype(jnp.int32)
    return Position(board, _recent(grid, own | other), moves, jnp.int32(0), jnp.float32(0))


def _recent(grid: Grid, occupied: Array) -> Array:
    """From `[boards, points]` flags, newest first. Stones that appear together were set up."""
    placed = occupied[:REMEMBERED] & ~occupied[1 : REMEMBERED + 1]
    return jnp.where(placed.sum(1) == 1, placed.argmax(1), grid.points)
