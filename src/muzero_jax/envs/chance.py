"""Chance in a game that does not list its outcomes."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from muzero_jax.core.types import Game, PyTree, Spec, TimeStep


@dataclasses.dataclass(frozen=True)
class SampledChance:
    """Each outcome is a step with a fresh key, so a search averages over that many samples."""

    game: Game
    num_outcomes: int = 64

    @property
    def spec(self) -> Spec:
        return self.game.spec

    def odds(self, game: PyTree, action: Array) -> Array:
        return jnp.full(self.num_outcomes, 1 / self.num_outcomes, jnp.float32)

    def resolve(self, game: PyTree, key: Array, action: Array, outcome: Array) -> TimeStep:
        return self.game.step(game, key, action)
