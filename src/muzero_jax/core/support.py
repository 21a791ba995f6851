"""Scalars as distributions over evenly spaced bins."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.errors import UsageError

_EPSILON = 0.001


def squash(x: Array) -> Array:
    """MuZero's value transform."""
    return jnp.sign(x) * (jnp.sqrt(jnp.abs(x) + 1) - 1) + _EPSILON * x


def unsquash(y: Array) -> Array:
    """The inverse of `squash`, in a form that float32 does not cancel away."""
    b = jnp.abs(y) + 1 + _EPSILON
    root = 2 * b / (1 + jnp.sqrt(1 + 4 * _EPSILON * b))
    return jnp.sign(y) * (root**2 - 1)


@dataclasses.dataclass(frozen=True)
class Support:
    """One bin for each integer from `-limit` to `limit`."""

    limit: int
    squashed: bool

    @property
    def size(self) -> int:
        return 2 * self.limit + 1

    def clips(self, x: Array) -> Array:
        """Where a value lies beyond the end bins, by more than rounding."""
        return jnp.abs(self._scaled(x)) > 1.001 * self.limit

    def check_holds(self, reward: float, task_name: str) -> None:
        """Refuses a task whose rewards would be clipped, since it would learn wrong values."""
        squashed = math.ceil(math.sqrt(reward + 1) - 1 + _EPSILON * reward)
        if self.limit < (squashed if self.squashed else reward):
            plain = "" if self.squashed else f"{math.ceil(reward)} or more, or to "
            raise UsageError(
                f"{task_name} pays rewards of {reward:g}, which agent.support {self.limit} cannot "
                f"hold. Set agent.support to {plain}{squashed} or more with agent.squash_values."
            )

    def encode(self, x: Array) -> Array:
        """Splits each value between its two nearest bins; the end bins take what lies beyond."""
        y = jnp.clip(self._scaled(x), -self.limit, self.limit)
        return jnp.maximum(1 - jnp.abs(y[..., None] - self._bins), 0)

    def decode(self, logits: Array) -> Array:
        y = jnp.sum(jax.nn.softmax(logits.astype(jnp.float32)) * self._bins, axis=-1)
        return unsquash(y) if self.squashed else y

    def _scaled(self, x: Array) -> Array:
        return squash(x) if self.squashed else x

    @property
    def _bins(self) -> Array:
        return jnp.arange(-self.limit, self.limit + 1, dtype=jnp.float32)


TURNS = Support(1, squashed=False)
"""For discounts: the opponent moves next, the episode ends, the same player moves next."""
