"""pgx's shogi, with the rule on repetition that it lacks."""

from typing import Any

import jax.numpy as jnp
import pgx.shogi
from jax import Array
from pgx._src import struct
from pgx._src.games import shogi as rules

from muzero_jax.envs.boards.hashing import position_hash
from muzero_jax.envs.pgx_game import ROOM

_LATEST = rules.MAX_TERMINATION_STEPS - ROOM


@struct.dataclass
class State(pgx.shogi.State):
    _hashes: Any = None  # of the position after each number of moves
    _last_quiet: Any = None  # each colour's latest move that gave no check


class Shogi(pgx.shogi.Shogi):
    def _init(self, key: Array) -> Any:
        state = State(**vars(super()._init(key)))
        hashes = jnp.zeros((rules.MAX_TERMINATION_STEPS + 1, 2), jnp.uint32)
        return state.replace(
            _hashes=hashes.at[0].set(_hash(state._x)),
            _last_quiet=jnp.zeros(2, jnp.int32),
            _x=state._x._replace(legal_action_mask=None),
        )

    def _step(self, state: Any, action: Array, key: Array | None) -> Any:
        after = super()._step(state, action, key)
        x, mover = after._x, state._x.color
        quiet = (jnp.arange(2) == mover) & ~rules._is_checked(rules._set_cache(x))
        after = after.replace(
            _hashes=state._hashes.at[x.step_count].set(_hash(x)),
            _last_quiet=jnp.where(quiet, x.step_count, state._last_quiet),
            _x=x._replace(legal_action_mask=None),  # no step reads this second copy
        )
        same = occurrences(after)
        fourfold = same.sum() >= 4
        only_checked = (after._last_quiet <= same.argmax()).astype(jnp.float32)
        outcome = (only_checked[::-1] - only_checked)[state._player_order]
        return after.replace(
            terminated=after.terminated | fourfold,
            rewards=jnp.where(fourfold, outcome, after.rewards),
        )

    def move(self, state: Any, action: Array, capped: Array) -> Any:
        after = self._step(state, action, None)
        return after.replace(terminated=after.terminated | capped)

    def set_up(self, state: Any, board: Array, color: Array, hand: Array, ply: Array) -> Any:
        """From the start, a state with no history. The arguments are from the mover's side."""
        ply = jnp.minimum(ply, _LATEST)
        x = state._x._replace(board=board, color=color, hand=hand, step_count=ply)
        legal = rules._legal_action_mask(x)
        return state.replace(
            current_player=state._player_order[color],
            legal_action_mask=legal,
            terminated=~legal.any(),
            _step_count=ply,
            _x=x,
            _hashes=jnp.zeros_like(state._hashes).at[ply].set(_hash(x)),
        )

    def wind_back(self, state: Any) -> Any:
        late = state._x.step_count > _LATEST
        earlier = jnp.roll(state._hashes, -1, 0).at[-1].set(0)
        return state.replace(
            _x=state._x._replace(step_count=state._x.step_count - late),
            _hashes=jnp.where(late, earlier, state._hashes),
            _last_quiet=state._last_quiet - late,
        )

    def can_take_king(self, state: Any) -> Array:
        return rules._is_checked(rules._set_cache(rules._flip(state._x)))


def occurrences(state: Any) -> Array:
    """After which numbers of moves the game stood as it does now."""
    return (state._hashes == state._hashes[state._x.step_count]).all(-1)


def _hash(x: Any) -> Array:
    return position_hash(x.board, x.hand, x.color)
