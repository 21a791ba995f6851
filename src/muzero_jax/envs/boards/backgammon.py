"""The rolls of pgx's backgammon, listed so that a search can weigh them exactly."""

import dataclasses
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pgx import backgammon as rules

from muzero_jax.core.types import Game, Spec, TimeStep

_ROLLS = np.array(list(itertools.combinations_with_replacement(range(6), 2)), np.int32)
_ODDS = np.where(_ROLLS[:, 0] == _ROLLS[:, 1], 1 / 36, 2 / 36).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Rolls:
    """A move is one die of a turn, and only the turn's last is followed by a roll."""

    game: Game
    num_outcomes: int = len(_ROLLS)

    @property
    def spec(self) -> Spec:
        return self.game.spec

    def odds(self, game: Any, action: Array) -> Array:
        rolled = self.game.step(game, jax.random.key(0), action).discount < 0
        return jnp.where(rolled, _ODDS, np.arange(len(_ODDS)) == 0)

    def resolve(self, game: Any, key: Array, action: Array, outcome: Array) -> TimeStep:
        step: Any = self.game.step(game, key, action)
        dice = jnp.asarray(_ROLLS)[outcome]
        state = step.game.replace(
            _dice=dice,
            _playable_dice=rules._set_playable_dice(dice),
            legal_action_mask=rules._legal_action_mask(step.game._board, dice),
        )
        state = state.replace(observation=rules._observe(state, state.current_player))
        rolled = step._replace(obs=state.observation, legal=state.legal_action_mask, game=state)
        return jax.tree.map(lambda a, b: jnp.where(step.discount < 0, a, b), rolled, step)
