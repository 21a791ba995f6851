"""A ring of `[environment, time]` rows that compiled code updates in place."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.types import Step


class Ring(NamedTuple):
    rows: Step  # [E, capacity]
    head: Array  # where the next row goes
    filled: Array

    @classmethod
    def empty(cls, example: Step, capacity: int) -> "Ring":
        """`example` has the shapes of one `[E]` row."""
        rows = jax.tree.map(
            lambda x: jnp.zeros((x.shape[0], capacity, *x.shape[1:]), x.dtype), example
        )
        return cls(rows, jnp.int32(0), jnp.int32(0))

    @property
    def capacity(self) -> int:
        return self.rows.last.shape[1]

    def add(self, rows: Step) -> "Ring":
        """Appends `[E, T]` rows, with T at most the capacity."""
        count = rows.last.shape[1]
        times = (self.head + jnp.arange(count)) % self.capacity
        stored = jax.tree.map(
            lambda old, new: old.at[:, times].set(new, unique_indices=True), self.rows, rows
        )
        return Ring(
            stored,
            (self.head + count) % self.capacity,
            jnp.minimum(self.filled + count, self.capacity),
        )

    def cut(self) -> "Ring":
        """Truncates every episode at its newest row, for when the environments start afresh."""
        return self._replace(
            rows=self.rows._replace(last=self.rows.last.at[:, self.head - 1].set(True))
        )

    def sample(self, key: Array, batch_size: int, window: dict[str, int]) -> Step:
        """Uniform `[B, window[field]]` runs of rows.

        The newest row counts as `last`, as at a time limit: a window that reaches it bootstraps
        there, and never runs on into the oldest rows.
        """
        env_draw, age_draw = jax.random.bits(key, (2, batch_size, 1), jnp.uint32)
        envs = (env_draw % len(self.rows.last)).astype(jnp.int32)
        first_age = 1 + age_draw % jnp.maximum(self.filled - 1, 1).astype(jnp.uint32)

        def ages(field: str) -> Array:
            return jnp.maximum(first_age.astype(jnp.int32) - jnp.arange(window[field])[None], 0)

        rows = Step(
            *(
                array[envs, (self.head - 1 - ages(field)) % self.capacity]
                for field, array in self.rows._asdict().items()
            )
        )
        return rows._replace(last=rows.last | (ages("last") == 0))
