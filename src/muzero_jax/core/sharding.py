"""What a component knows of the other devices that run it, inside the trainer's `shard_map`."""

import dataclasses

import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.core.types import PyTree

AXIS = "data"


@dataclasses.dataclass(frozen=True)
class Shards:
    """The default is one device, which needs no `shard_map`."""

    count: int = 1
    local: int = 1  # of them in each process

    def index(self) -> Array:
        return lax.axis_index(AXIS) if self.count > 1 else jnp.int32(0)

    def local_index(self) -> Array:
        return self.index() % self.local

    def sum(self, values: PyTree) -> PyTree:
        return lax.psum(values, AXIS) if self.count > 1 else values

    def mean(self, values: PyTree) -> PyTree:
        return lax.pmean(values, AXIS) if self.count > 1 else values

    def max(self, value: Array) -> Array:
        return lax.pmax(value, AXIS) if self.count > 1 else value
