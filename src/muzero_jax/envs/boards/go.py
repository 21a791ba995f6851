"""pgx's Go, with positional superko in the mask, a tied score as a draw, and a cheaper step."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import pgx.go
from jax import Array, lax
from pgx._src import struct

from muzero_jax.envs.pgx_game import ROOM

# One colour's stones hash to the sum of their keys. A key's low bits are its point, so where two
# hashes differ by one stone, their difference says which. Finding the moves that repeat a position
# then takes one check for each past position, and not one for each past position and point.
_POINT_BITS = 9
_KEYS = np.random.default_rng(0).integers(2**32, size=(2**_POINT_BITS, 2), dtype=np.uint32)
_KEYS[:, 0] = _KEYS[:, 0] << _POINT_BITS | np.arange(len(_KEYS))


@struct.dataclass
class State(pgx.go.State):
    _hashes: Any = None  # [moves, colour, 2], after each move
    _komi: Any = None


class Go(pgx.go.Go):
    def _init(self, key: Array) -> Any:
        state = State(**vars(super()._init(key)))
        return state.replace(
            _hashes=jnp.zeros((self._game.max_termination_steps, 2, 2), jnp.uint32),
            _komi=jnp.float32(self._game.komi),
            _x=state._x._replace(
                board_history=state._x.board_history.astype(jnp.int8),
                hash_history=None,  # these two serve pgx's own superko
                is_psk=None,
            ),
        )

    def _step(self, state: Any, action: Array, key: Array) -> Any:
        return self.move(state, action, jnp.bool_(False))

    def move(self, state: Any, action: Array, capped: Array) -> Any:
        x = _play(state._x, action, self._game.size)
        now = _hash(x.board)
        state = state.replace(_hashes=state._hashes.at[state._x.step_count].set(now))
        capped |= x.step_count >= self._game.max_termination_steps
        return self._arrive(state, x, now, capped | (x.consecutive_pass_count >= 2))

    def set_up(self, state: Any, stones: Array, color: Array) -> Any:
        """From the start, a state with no history. Black's stones are 1 and White's -1."""
        stones = stones.astype(jnp.int32)
        x = state._x._replace(
            board=_chains(stones, self._game.size),
            board_history=state._x.board_history.at[0].set(stones.astype(jnp.int8)),
            step_count=color,
        )
        now = _hash(stones)
        state = state.replace(_hashes=jnp.broadcast_to(now, state._hashes.shape))
        return self._arrive(state, x, now, jnp.bool_(False))

    def wind_back(self, state: Any) -> Any:
        cap = self._game.max_termination_steps
        late = state._x.step_count > cap - min(ROOM, cap // 4)
        return state.replace(
            _x=state._x._replace(step_count=state._x.step_count - 2 * late),  # keeps the colour
            _hashes=jnp.where(late, jnp.roll(state._hashes, -2, 0), state._hashes),
        )

    def _arrive(self, state: Any, x: Any, now: Array, over: Array) -> Any:
        size = self._game.size
        # A full board ends the flood fill at once, for the games that need no score.
        for_black = jnp.sign(_area_lead(jnp.where(over, x.board, 1), size) - state._komi)
        return state.replace(
            current_player=state._player_order[x.color],
            legal_action_mask=jnp.append(_playable(x, size, now, state._hashes), True),
            rewards=jnp.where(over, jnp.stack([for_black, -for_black]), 0)[state._player_order],
            terminated=over,
            _x=x,
        )


def _play(x: Any, action: Array, size: int) -> Any:
    """pgx's move. It counts the liberties of every chain, where only four chains can change."""
    sign, here = 1 - 2 * x.color, jnp.arange(size * size) == action
    row, column = action // size, action % size
    passes = row == size
    beside = action + jnp.array([-size, size, -1, 1])
    inside = jnp.stack([row > 0, row < size - 1, column > 0, column < size - 1]) & ~passes
    chains = jnp.where(inside, x.board[beside] * sign, 0)  # positive for the mover's
    members = x.board * sign == chains[:, None]
    breathes = _around((x.board == 0) & ~here, size, False).any(0)
    dies = (chains < 0) & ~(members & breathes).any(1)
    taken = (members & dies[:, None]).any(0)
    joined = here | (members & (chains > 0)[:, None]).any(0)
    chain = jnp.minimum(jnp.where(chains > 0, chains, action + 1).min(), action + 1)
    board = jnp.where(joined, chain * sign, jnp.where(taken, 0, x.board))
    count = taken.sum(dtype=jnp.int32)
    is_ko = (count == 1) & (~inside | (chains < 0)).all()
    return x._replace(
        step_count=x.step_count + 1,
        board=board.astype(jnp.int32),
        board_history=jnp.concatenate([jnp.sign(board)[None], x.board_history[:-1]], dtype="int8"),
        num_captured=x.num_captured + count * (jnp.arange(2) == x.color),
        consecutive_pass_count=jnp.where(passes, x.consecutive_pass_count + 1, 0),
        ko=jnp.where(is_ko, beside[dies.argmax()], -1).astype(jnp.int32),
    )


def _hash(board: Array) -> Array:
    stones = jnp.stack([board > 0, board < 0])
    return jnp.where(stones[..., None], _KEYS[: len(board)], 0).sum(1, dtype=jnp.uint32)


def _spread(grow: Any, values: Array) -> Array:
    """Applies `grow` until nothing changes."""

    def once(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        grown = grow(carry[0])
        return grown, (grown != carry[0]).any()

    return lax.while_loop(lambda carry: carry[1], once, (values, jnp.bool_(True)))[0]


def _area_lead(board: Array, size: int) -> Array:
    """Black's points less White's. An empty point that both colours reach cancels out."""

    def grow(reach: Array) -> Array:
        up, down, left, right = _around(reach, size, 0)
        return jnp.where(board == 0, reach | up | down | left | right, reach)

    reach = _spread(grow, ((board > 0) + 2 * (board < 0)).astype(jnp.int8))
    return ((reach == 1).sum() - (reach == 2).sum()).astype(jnp.float32)


def _chains(stones: Array, size: int) -> Array:
    """pgx's board, on which a stone holds its chain's first point plus one, with its sign."""
    same = _around(stones, size, 0) == stones

    def grow(first: Array) -> Array:
        return jnp.minimum(first, jnp.where(same, _around(first, size, 0), first).min(0))

    return stones * _spread(grow, jnp.arange(1, size * size + 1, dtype=jnp.int32) * abs(stones))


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
