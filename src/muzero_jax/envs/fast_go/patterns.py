"""AlphaGo's rollout policy: a softmax over the sum of a few looked-up weights for each move."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.envs.fast_go.bits import Bits, Grid, some
from muzero_jax.envs.fast_go.board import Board, sensible
from muzero_jax.envs.fast_go.planes import FIRST_PLANE
from muzero_jax.envs.fast_go.playouts import play_out, scramble
from muzero_jax.envs.fast_go.position import Position
from muzero_jax.envs.fast_go.serial import game_by_game

_REACH = 2  # of a response: the points at most so many steps from the last move
_PLACES = 2 * _REACH * (_REACH + 1) + 1  # those, and one for all others
_RESPONSE_PATTERNS = 8191  # the last move's 3x3 patterns are hashed to so many
TABLES = {
    "colours": 2**18,  # the 3x3 pattern around the move
    "liberties": 2
    ** 16,  # its four neighbours' colours, and whether they have 1, 2 or more liberties
    "response": _RESPONSE_PATTERNS * _PLACES,  # the last move's pattern, and the way from there
    "urgency": 4 * _PLACES,  # that way, and whether the move captures and whether it leaves atari
}
_BIT = np.arange(32, dtype=np.uint32)[None]
_GUMBEL = -np.log(-np.log((np.arange(4096) + 0.5) / 4096)).astype(np.float32)  # its quantiles

Weights = dict[str, Array]


def pattern_logits(weights: Weights, grid: Grid, board: Board, last: Array) -> Array:
    """`[words, 32]`, for every bit of the board, whether or not it is a move."""

    def flags(bits: Bits) -> Array:
        return bits[:, None] >> _BIT & 1

    def threes(bits: Bits) -> Array:
        return bits[:, None] << 1 >> _BIT & 7

    def square(bits: Bits) -> Array:
        return threes(grid.above(bits)) | threes(bits) << 3 | threes(grid.below(bits)) << 6

    def cross(bits: Bits) -> Array:
        return threes(bits) & 5 | flags(grid.above(bits)) << 1 | flags(grid.below(bits)) << 3

    def pattern(view: Array, width: int, first: Array, second: Array) -> Array:
        outside = view ^ (2**width - 1)  # counts as both colours
        return (first | outside) << width | second | outside

    whole = jnp.asarray(grid.whole)
    colours = pattern(square(whole), 9, square(board.own), square(board.other))
    neighbours = pattern(cross(whole), 4, cross(board.own), cross(board.other))
    word, bit = (jnp.take(place, last, mode="clip") for place in grid.places)
    place = jnp.asarray(_places(grid))[last]
    answered = jnp.where(place > 0, colours[word, bit] % _RESPONSE_PATTERNS, 0)
    captures, flees = (flags(grid.beside(x & board.one_liberty)) for x in (board.other, board.own))
    indices = {
        "colours": colours,
        "liberties": neighbours << 8 | cross(board.one_liberty) << 4 | cross(board.two_liberties),
        "response": answered * _PLACES + place,
        "urgency": place << 2 | captures << 1 | flees,
    }
    found = (weights[name].at[at].get(mode="promise_in_bounds") for name, at in indices.items())
    return sum(found, jnp.float32(0))


def pattern_move(weights: Weights, grid: Grid, position: Position, noise: Array) -> Bits:
    """Samples a sensible move, or passes if there is none."""
    moves = sensible(grid, position.board)
    logits = pattern_logits(weights, grid, position.board, position.recent[0])
    lanes = np.arange(logits.size, dtype=np.uint32).reshape(logits.shape)
    logits += jnp.asarray(_GUMBEL).at[scramble(noise + lanes) >> 20].get(mode="promise_in_bounds")
    best = jnp.argmax(jnp.where(moves[:, None] >> _BIT & 1, logits, -jnp.inf)).astype(jnp.uint32)
    chosen = jnp.where(np.arange(grid.words) == best // 32, np.uint32(1) << best % 32, 0)
    return jnp.where(some(moves), chosen, 0)


def pattern_playout(weights: Weights, grid: Grid, key: Array, positions: Position) -> Array:
    """The `[B]` outcomes for the movers, when this policy plays both sides."""

    @game_by_game
    def one_game(weights: Weights, position: Position, seed: Array) -> Array:
        return play_out(grid, functools.partial(pattern_move, weights), position, seed)

    seeds = jax.random.bits(key, positions.moves.shape, jnp.uint32)
    return jax.vmap(one_game, (None, 0, 0))(weights, positions, seeds)


def logits_from_planes(weights: Weights, planes: Array) -> Array:
    """`[points]`, from one position's feature planes, which hold all that this policy sees."""
    grid = Grid(len(planes))
    flat = planes.reshape(grid.points, -1)
    stones, liberties, age = (FIRST_PLANE[name] for name in ("stones", "liberties", "age"))
    own, other, one, two, last = (
        grid.pack(flat[:, plane]) for plane in (stones, stones + 1, liberties, liberties + 1, age)
    )
    board = Board(own, other, one, two, jnp.zeros_like(own))
    return pattern_logits(weights, grid, board, grid.action(last))[grid.places]


def _places(grid: Grid) -> np.ndarray:
    """`[last action, words, 32]`: which of the points near it each bit is, or 0."""
    steps = np.abs(np.arange(-_REACH, _REACH + 1))
    distance = steps[:, None] + steps[None]
    near = (distance > 0) & (distance <= _REACH)
    diamond = np.where(near, np.cumsum(near).reshape(near.shape), 0)
    table = np.zeros((grid.points + 1, grid.words, 32), np.uint32)
    padded = np.pad(diamond, grid.size)
    for last in range(grid.points):
        top, left = grid.size + _REACH - np.array(divmod(last, grid.size))
        table[last][grid.places] = padded[top : top + grid.size, left : left + grid.size].ravel()
    return table
