"""pgx's chess, with repetitions counted by FIDE's rule, from any position."""

from typing import Any

import jax.numpy as jnp
import pgx.chess
from jax import Array
from pgx._src.games import chess as rules

from muzero_jax.envs.pgx_game import ROOM

_LATEST = rules.MAX_TERMINATION_STEPS - ROOM


class Chess(pgx.chess.Chess):
    def _init(self, key: Array) -> Any:
        state = super()._init(key)
        # pgx's constant for this hash was made by an older default of JAX's random numbers.
        hashes = state._x.hash_history.at[0].set(rules._zobrist_hash(state._x))
        return state.replace(_x=state._x._replace(hash_history=hashes, legal_action_mask=None))

    def _step(self, state: Any, action: Array, key: Array | None) -> Any:
        x = rules._flip(rules._apply_move(state._x, rules.Action._from_label(action)))
        return self._arrive(state, x._replace(step_count=x.step_count + 1))

    def move(self, state: Any, action: Array, capped: Array) -> Any:
        after = self._step(state, action, None)
        return after.replace(terminated=after.terminated | capped)

    def set_up(
        self,
        state: Any,
        board: Array,
        color: Array,
        castling: Array,
        en_passant: Array,
        clock: Array,
        ply: Array,
    ) -> Any:
        """From the start, a state with no history. The arguments are from the mover's side."""
        x = state._x._replace(
            board=board,
            color=color,
            castling_rights=castling,
            en_passant=en_passant,
            halfmove_count=clock,
            fullmove_count=ply // 2 + 1,
            step_count=jnp.minimum(ply, _LATEST),
            hash_history=jnp.zeros_like(state._x.hash_history),
            board_history=jnp.zeros_like(state._x.board_history),
        )
        return self._arrive(state.replace(_step_count=x.step_count), x)

    def wind_back(self, state: Any) -> Any:
        x = state._x._replace(
            step_count=jnp.minimum(state._x.step_count, _LATEST),
            halfmove_count=jnp.minimum(state._x.halfmove_count, 99),
        )
        return state.replace(_x=x)

    def can_take_king(self, state: Any) -> Array:
        return rules._is_checked(rules._flip(state._x))

    def _arrive(self, state: Any, x: Any) -> Any:
        legal = rules._legal_action_mask(x)
        # A double step sets a position apart only if it can be captured en passant.
        beside = x.en_passant + jnp.array([-9, 7])
        capture = rules.Action(beside, x.en_passant)._to_label()
        can_capture = (
            (beside >= 0) & (beside < 64) & (x.board[beside] == rules.PAWN) & legal[capture]
        )
        en_passant = jnp.where(can_capture.any(), x.en_passant, -1)
        x = rules._update_history(x._replace(en_passant=en_passant, legal_action_mask=legal))
        return state.replace(
            current_player=state._player_order[x.color],
            legal_action_mask=legal,
            terminated=self.game.is_terminal(x),
            rewards=self.game.rewards(x)[state._player_order],
            _x=x._replace(legal_action_mask=None),  # no step reads this second copy
        )
