"""Giving up lost games in self-play, below a value that games played to their end show is safe."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.acting.config import Resignation
from muzero_jax.core.sharding import Shards
from muzero_jax.core.types import TimeStep

_LEVELS = np.linspace(-1, 0, 51, dtype=np.float32)[1:-1]
_REMEMBERED = 4  # of each environment's games that were played out
_LEAST_EVIDENCE = 20


class Watch(NamedTuple):
    plays_out: Array  # [E] the current game may not be resigned
    lowest: Array  # [E, 2] the lowest value that its mover has had, and the other side
    evidence: Array  # [E, R, 2] of past games: the lowest of a side that did not lose, and of any


@dataclasses.dataclass(frozen=True)
class Resigning:
    config: Resignation
    shards: Shards

    def init(self, envs: int) -> Watch:
        lowest = jnp.zeros((envs, 2), jnp.float32)
        return Watch(jnp.ones(envs, bool), lowest, jnp.stack([lowest] * _REMEMBERED, axis=1))

    def threshold(self, watch: Watch) -> Array:
        """The highest level at which few resignations would have been wrong, or else -1."""
        below = watch.evidence[..., None] < _LEVELS[None, None, None]
        wrong, resigned = self.shards.sum(jnp.sum(below, axis=(0, 1)))
        safe = (resigned >= _LEAST_EVIDENCE) & (wrong < self.config.mistakes * resigned)
        return jnp.max(jnp.where(safe, _LEVELS, -1))

    def resigns(self, watch: Watch, threshold: Array, value: Array) -> Array:
        return ~watch.plays_out & (value < threshold)

    def observe(
        self, watch: Watch, key: Array, threshold: Array, value: Array, then: TimeStep
    ) -> Watch:
        """After a move that was decided at `value`."""
        own, other = jnp.minimum(watch.lowest[:, 0], value), watch.lowest[:, 1]
        either = jnp.minimum(own, other)
        unbeaten = jnp.where(then.reward == 0, either, jnp.where(then.reward > 0, own, other))
        newest = jnp.stack([unbeaten, either], axis=-1)[:, None]
        evidence = jnp.concatenate([watch.evidence[:, 1:], newest], axis=1)
        lowest = jnp.stack([own, other], axis=-1)
        lowest = jnp.where(then.discount[:, None] < 0, lowest[:, ::-1], lowest)
        exempt = (jax.random.uniform(key, value.shape) < self.config.played_out) | (threshold <= -1)
        return Watch(
            jnp.where(then.first, exempt, watch.plays_out),
            jnp.where(then.first[:, None], 0, lowest),
            jnp.where((then.last & watch.plays_out)[:, None, None], evidence, watch.evidence),
        )
