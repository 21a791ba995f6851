"""pgx's Go, with positional superko in the mask and a tied score as a draw."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import pgx.go
from jax import Array
from pgx._src import struct
from pgx._src.games import go as rules

# One colour's stones hash to the sum of their keys. A key's low bits are its point, so where two
# hashes differ by one stone, their difference says which. Finding the moves that repeat a position
# then takes one check for each past position, and not one for each past position and point.
_POINT_BITS = 9
_KEYS = np.random.default_rng(0).integers(2**32, size=(2**_POINT_BITS, 2), dtype=np.uint32)
_KEYS[:, 0] = _KEYS[:, 0] << _POINT_BITS | np.arange(len(_KEYS))


@struct.dataclass
class State(pgx.go.State):
    _hashes: Any = None  # [moves, colour, 2], after each move


class Go(pgx.go.Go):
    def _init(self, key: Array) -> Any:
        state = State(**vars(super()._init(key)))
        return state.replace(
            _hashes=jnp.zeros((self._game.max_termination_steps, 2, 2), jnp.uint32),
            # With room for one position, pgx's own hashes never find a repetition.
            _x=state._x._replace(hash_history=state._x.hash_history[:1]),
        )

    def _step(self, state: Any, action: Array, key: Array) -> Any:
        x = self._game.step(state._x, action)
        stones = jnp.stack([x.board > 0, x.board < 0])
        now = jnp.where(stones[..., None], _KEYS[: len(x.board)], 0).sum(1)
        hashes = state._hashes.at[state._x.step_count].set(now)
        over = self._game.is_terminal(x)
        # A full board ends the flood fill at once, for the games that need no score.
        areas = rules._count_scores(x._replace(board=jnp.where(over, x.board, 1)), self._game.size)
        for_black = jnp.sign((areas[0] - areas[1]).astype(jnp.float32) - self._game.komi)
        return state.replace(
            current_player=state._player_order[x.color],
            legal_action_mask=jnp.append(_playable(x, self._game.size, now, hashes), True),
            rewards=jnp.where(over, jnp.stack([for_black, -for_black]), 0)[state._player_order],
            terminated=over,
            _x=x,
            _hashes=hashes,
        )


def _playable(x: Any, size: int, now: Array, hashes: Array) -> Array:
    """The points where a stone is not suicide and makes a new position."""
    points = size * size
    side = jnp.sign(x.board) * (1 - 2 * x.color)  # 1 for the mover's stones, -1 for the others
    empty = side == 0
    in_atari, liberty = _ataris(x.board, size)
    breathes = empty | jnp.where(side > 0, ~in_atari, in_atari)
    allowed = empty & _around(breathes, size, False).any(0)

    keys = jnp.asarray(_KEYS)
    taken_at = jnp.where(in_atari & (side < 0), liberty, points)
    captured = jnp.zeros_like(keys[:points]).at[taken_at].add(keys[:points], mode="drop")
    gained = hashes[:, x.color] - now[x.color]
    lost = now[1 - x.color] - hashes[:, 1 - x.color]
    point = (gained[:, 0] % len(keys)).astype(jnp.int32)
    repeats = ((gained == keys[point]) & (lost == captured[point])).all(-1)
    return allowed.at[jnp.where(repeats, point, points)].set(False, mode="drop")


def _ataris(board: Array, size: int) -> tuple[Array, Array]:
    """For each stone, whether its chain has one liberty, and the chain's first liberty."""
    points, chain = len(board), jnp.abs(board)

    def least_liberty(rank: np.ndarray) -> Array:
        beside = _around(jnp.where(board == 0, rank, points), size, points).min(0)
        return jnp.full(points + 1, points, beside.dtype).at[chain].min(beside)[chain]

    first, last = least_liberty(np.arange(points)), -least_liberty(-np.arange(points))
    return first == last, first


def _around(values: Array, size: int, outside: int) -> Array:
    """The values at each point's four neighbours, `[4, points]`."""
    padded = jnp.pad(values.reshape(size, size), 1, constant_values=outside)
    shifted = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    return jnp.stack(shifted).reshape(4, -1)
