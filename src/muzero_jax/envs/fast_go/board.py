"""The rules, for one game: no suicide, simple ko, and Tromp-Taylor scoring."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.envs.fast_go.bits import Bits, Grid, count, first, some


class Board(NamedTuple):
    """As the player to move sees it."""

    own: Bits
    other: Bits
    one_liberty: Bits  # the stones, of both colours, whose chain has just so many
    two_liberties: Bits
    ko: Bits  # closed for this move


def arrange(grid: Grid, own: Bits, other: Bits, ko: Bits) -> Board:
    nothing = jnp.zeros_like(own)
    return _recount(grid, Board(own, other, nothing, nothing, ko), own | other)


def empty(grid: Grid, board: Board) -> Bits:
    return ~(board.own | board.other) & grid.whole


def chain_at(grid: Grid, board: Board, stone: Bits) -> Bits:
    return grid.flood(stone, jnp.where(some(stone & board.own), board.own, board.other))


def liberties(grid: Grid, board: Board, chain: Bits) -> Bits:
    return grid.beside(chain) & empty(grid, board)


def legal(grid: Grid, board: Board) -> Bits:
    vacant = empty(grid, board)
    air = vacant | board.own & ~board.one_liberty | board.other & board.one_liberty
    return vacant & grid.beside(air) & ~board.ko


def eyes(grid: Grid, board: Board) -> Bits:
    """Points ringed by the mover's stones, with at most one enemy diagonal, or none at the edge."""
    rows = np.arange(grid.size) % (grid.size - 1) == 0
    edge = grid.pack(jnp.asarray((rows[:, None] | rows[None]).ravel()))
    above, below = grid.above(board.other), grid.below(board.other)
    seen, spoilt = edge, jnp.zeros_like(edge)
    for diagonal in (above << 1, above >> 1, below << 1, below >> 1):
        seen, spoilt = seen | diagonal, spoilt | seen & diagonal
    return empty(grid, board) & ~grid.beside(~board.own & grid.whole) & ~spoilt


def sensible(grid: Grid, board: Board) -> Bits:
    return legal(grid, board) & ~eyes(grid, board)


def captives(grid: Grid, board: Board, move: Bits) -> Bits:
    return grid.flood(grid.beside(move) & board.one_liberty, board.other)


def play(grid: Grid, board: Board, move: Bits) -> Board:
    """The board for the opponent, after a legal move or, for the empty set, a pass."""
    taken, around = captives(grid, board, move), grid.beside(move)
    is_ko = (count(taken) == 1) & ~some(around & ~board.other)
    after = Board(
        own=board.other & ~taken,
        other=board.own | move,
        one_liberty=board.one_liberty & ~taken,
        two_liberties=board.two_liberties,
        ko=jnp.where(is_ko, taken, 0),
    )
    return _recount(grid, after, (move | grid.beside(move | taken)) & (after.own | after.other))


def lead(grid: Grid, board: Board) -> Array:
    """The mover's area less the opponent's."""
    own, other = (grid.flood(x, x | empty(grid, board)) for x in (board.own, board.other))
    return count(own) - count(other)  # what both reach cancels


def _recount(grid: Grid, board: Board, stones: Bits) -> Board:
    """Counts the liberties of the chains of these stones anew."""

    def next_chain(state: tuple[Bits, Bits, Bits]) -> tuple[Bits, Bits, Bits]:
        stones, one, two = state
        chain = chain_at(grid, board, first(stones))
        free = count(liberties(grid, board, chain))
        return (
            stones & ~chain,
            jnp.where(free == 1, one | chain, one & ~chain),
            jnp.where(free == 2, two | chain, two & ~chain),
        )

    state = (stones, board.one_liberty, board.two_liberties)
    _, one, two = lax.while_loop(lambda state: some(state[0]), next_chain, state)
    return board._replace(one_liberty=one, two_liberties=two)
