"""pgx's animal shogi, with a hash that finds every repetition."""

from typing import Any

import jax.numpy as jnp
import pgx.animal_shogi
from jax import Array

from muzero_jax.envs.boards.hashing import position_hash


class AnimalShogi(pgx.animal_shogi.AnimalShogi):
    def _init(self, key: Array) -> Any:
        state = super()._init(key)
        return state.replace(_hash_history=state._hash_history.at[0].set(_hash(state)))

    def _step(self, state: Any, action: Array, key: Array) -> Any:
        # pgx's hash depends on the way to a position, so it is given no past to compare with.
        forgetful = state.replace(_hash_history=jnp.zeros_like(state._hash_history))
        after = super()._step(forgetful, action, key)
        now = _hash(after)
        repeats = (state._hash_history == now).all(-1).sum()
        return after.replace(
            terminated=after.terminated | (repeats >= 2),
            _hash_history=state._hash_history.at[state._step_count].set(now),
            _rep_history=after._rep_history.at[0].set(repeats),
        )


def _hash(state: Any) -> Array:
    return position_hash(state._board, state._hand, state._turn)
