"""AlphaGo's 49 feature planes. Its policy networks read the first 48."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.envs.fast_go import board as rules
from muzero_jax.envs.fast_go.bits import Bits, Grid, count, first, some
from muzero_jax.envs.fast_go.board import Board
from muzero_jax.envs.fast_go.ladders import working_captures, working_escapes
from muzero_jax.envs.fast_go.position import Position

BINS = 8  # of a count; the last also takes all higher counts


class Features(NamedTuple):
    """In the paper's order, each as `[planes, words]` bits."""

    stones: Array  # the mover's, the opponent's, none
    ones: Array
    age: Array  # from 1, for the latest move
    liberties: Array  # from 1
    capture_size: Array  # from 0, at legal moves
    self_atari_size: Array  # from 1, at legal moves that leave their chain one liberty
    liberties_after: Array  # from 1, at legal moves
    ladder_capture: Array
    ladder_escape: Array
    sensible: Array
    zeros: Array
    black_to_move: Array


_WIDTHS = (3, 1, BINS, BINS, BINS, BINS, BINS, 1, 1, 1, 1, 1)
PLANES = sum(_WIDTHS)
FIRST_PLANE = dict(zip(Features._fields, np.cumsum((0, *_WIDTHS)).tolist(), strict=False))


def feature_bits(grid: Grid, position: Position) -> Array:
    """`[49, words]`. This is the part with loops; `as_planes` has none."""
    board, whole = position.board, jnp.asarray(grid.whole)
    features = Features(
        jnp.stack([board.own, board.other, rules.empty(grid, board)]),
        whole,
        _ages(grid, position),
        _liberties(grid, board),
        *_after_each_move(grid, board),
        working_captures(grid, board),
        working_escapes(grid, board),
        rules.sensible(grid, board),
        jnp.zeros_like(whole),
        jnp.where(position.moves % 2 == 0, whole, 0),
    )
    return jnp.vstack(features)


def as_planes(grid: Grid, bits: Array) -> Array:
    """`[size, size, 49]` flags."""
    word, bit = grid.places
    return ((bits.T[word] >> bit[:, None]) % 2 == 1).reshape(grid.size, grid.size, -1)


def _binned(index: Array, points: Bits) -> Array:
    """`[BINS, words]`, with the points in one bin, or in none for a negative index."""
    return jnp.where(np.arange(BINS)[:, None] == jnp.minimum(index, BINS - 1), points[None], 0)


def _ages(grid: Grid, position: Position) -> Array:
    older, planes = position.board.own | position.board.other, []
    for action in position.recent:
        planes.append(older & grid.single(action))
        older &= ~planes[-1]
    return jnp.stack([*planes, older])


def _liberties(grid: Grid, board: Board) -> Array:
    def next_chain(state: tuple[Bits, Array]) -> tuple[Bits, Array]:
        stones, planes = state
        chain = rules.chain_at(grid, board, first(stones))
        free = count(rules.liberties(grid, board, chain))
        return stones & ~chain, planes | _binned(free - 1, chain)

    start = (board.own | board.other, jnp.zeros((BINS, grid.words), jnp.uint32))
    return lax.while_loop(lambda state: some(state[0]), next_chain, start)[1]


def _after_each_move(grid: Grid, board: Board) -> tuple[Array, Array, Array]:
    def next_move(state: tuple[Bits, Array, Array, Array]) -> tuple[Bits, Array, Array, Array]:
        moves, captures, ataris, liberties = state
        move = first(moves)
        taken, chain = rules.captives(grid, board, move), grid.flood(move, board.own | move)
        free = count(grid.beside(chain) & (rules.empty(grid, board) | taken) & ~move)
        return (
            moves & ~move,
            captures | _binned(count(taken), move),
            ataris | _binned(jnp.where(free == 1, count(chain) - 1, -1), move),
            liberties | _binned(free - 1, move),
        )

    blank = jnp.zeros((BINS, grid.words), jnp.uint32)
    start = (rules.legal(grid, board), blank, blank, blank)
    return lax.while_loop(lambda state: some(state[0]), next_move, start)[1:]
