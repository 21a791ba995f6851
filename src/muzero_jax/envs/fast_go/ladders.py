"""Reads ladders: the hunter gives atari at every move, and the prey extends or captures."""

import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.envs.fast_go.bits import Bits, Grid, count, first, some
from muzero_jax.envs.fast_go.board import Board, legal, liberties, play

_MOST_MOVES_PER_POINT = 64  # read or taken back in one ladder, over all its branches


def working_captures(grid: Grid, board: Board) -> Bits:
    """The ataris after which the opponent's chain cannot get away."""
    return _working_moves(grid, board, board.other & board.two_liberties, hunting=True)


def working_escapes(grid: Grid, board: Board) -> Bits:
    """The moves that take one of the mover's chains out of atari and out of any ladder."""
    return _working_moves(grid, board, board.own & board.one_liberty, hunting=False)


def _working_moves(grid: Grid, board: Board, stones: Bits, hunting: bool) -> Bits:
    def next_chain(state: tuple[Bits, Bits]) -> tuple[Bits, Bits]:
        prey = grid.flood(first(state[0]), stones)

        def next_move(state: tuple[Bits, Bits]) -> tuple[Bits, Bits]:
            untried, working = state
            move = first(untried)
            works = _is_caught(grid, board, prey, move, hunting) == hunting
            return untried & ~move, working | jnp.where(works, move, 0)

        start = (_options(grid, board, prey, hunting), state[1])
        return state[0] & ~prey, lax.while_loop(lambda x: some(x[0]), next_move, start)[1]

    return lax.while_loop(lambda x: some(x[0]), next_chain, (stones, jnp.zeros_like(stones)))[1]


def _options(grid: Grid, board: Board, prey: Bits, hunting: Array | bool) -> Bits:
    """The moves that keep the mover's hope alive. Whoever has none has lost the ladder."""
    chain = grid.flood(prey, jnp.where(hunting, board.other, board.own))
    free = liberties(grid, board, chain)
    weak = jnp.where(hunting, 0, grid.beside(chain) & board.other & board.one_liberty)
    moves = free | liberties(grid, board, grid.flood(weak, board.other))
    return jnp.where(hunting & (count(free) > 2), 0, moves & legal(grid, board))


def _is_caught(grid: Grid, board: Board, prey: Bits, move: Bits, hunting: bool) -> Array:
    """A depth-first search, on a stack of boards with their untried moves.

    A ladder too long to read, as through repeated kos, does not catch.
    """
    deepest = 2 * grid.points

    def reading(state: tuple[Array, Array, Array]) -> Array:
        _, depth, steps = state
        return (depth >= 0) & (depth < deepest) & (steps < _MOST_MOVES_PER_POINT * grid.points)

    def read_on(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        stack, depth, steps = state
        *fields, untried = lax.optimization_barrier(stack[depth])
        move = first(untried)
        after = play(grid, Board(*fields), move)
        replies = _options(grid, after, prey, (depth % 2 == 1) == hunting)
        frames = jnp.array([[*fields, untried & ~move], [*after, replies]])
        stack = lax.dynamic_update_slice_in_dim(stack, frames, depth, 0)
        # With no move left the last move has won, so the one before it must be taken back.
        return stack, jnp.where(some(move), depth + 1, depth - 2), steps + 1

    stack = jnp.zeros((deepest + 1, len(board) + 1, grid.words), jnp.uint32)
    stack = lax.dynamic_update_slice_in_dim(stack, jnp.array([[*board, move]]), 0, 0)
    _, depth, _ = lax.while_loop(reading, read_on, (stack, jnp.int32(0), jnp.int32(0)))
    return depth == (-1 if hunting else -2)
