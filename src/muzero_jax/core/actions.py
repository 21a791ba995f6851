"""Actions that are one choice, or a choice for each of several factors, such as joints.

Masks, logits and policies list the choices of one factor after another, so they grow with the sum
of the factors' sizes and not with their product.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.core.types import Spec


def inverse_cdf(uniform: Array, weights: Array) -> Array:
    """The last positive entry that starts at or before each draw, whatever the rounding."""
    ends = jnp.cumsum(weights, axis=-1)
    index = jax.lax.broadcasted_iota(jnp.int32, weights.shape, weights.ndim - 1)
    reached = (ends - weights <= uniform * ends[..., -1:]) & (weights > 0)
    first = jnp.argmax(weights > 0, axis=-1, keepdims=True).astype(jnp.int32)
    return jnp.max(jnp.where(reached, index, first), axis=-1)


@dataclasses.dataclass(frozen=True)
class Actions:
    """`by_factor` and `best` also take NumPy's arrays, and then compile nothing."""

    sizes: tuple[int, ...]
    shape: tuple[int, ...] = ()  # of one action: none, or one number for each factor

    @classmethod
    def of(cls, spec: Spec) -> Actions:
        return cls(spec.factors or (spec.num_actions,), spec.action_shape)

    def by_factor(self, listed: Array, padding: float) -> Array:
        """`[..., A]` as `[..., factors, choices]`."""
        widest = max(self.sizes)
        if min(self.sizes) == widest:
            return listed.reshape(*listed.shape[:-1], len(self.sizes), widest)
        index = self._starts[:, None] + np.arange(widest)
        exists = np.arange(widest) < np.array(self.sizes)[:, None]
        exists = np.broadcast_to(exists, (*listed.shape[:-1], *exists.shape))
        padded = listed[..., np.minimum(index, sum(self.sizes) - 1)]
        return padded.__array_namespace__().where(exists, padded, padding)

    def log_softmax(self, logits: Array) -> Array:
        totals = jax.nn.logsumexp(self.by_factor(logits, -jnp.inf), axis=-1)
        if self.shape:
            totals = totals[..., np.repeat(np.arange(len(self.sizes)), self.sizes)]
        return logits - totals

    def best(self, scores: Array) -> Array:
        return self.from_factors(self.by_factor(scores, -jnp.inf).argmax(-1))

    def random(self, key: Array, batch: tuple[int, ...]) -> Array:
        shape = (*batch, len(self.sizes))
        sizes = np.broadcast_to(np.array(self.sizes, np.int32), shape)
        return self.from_factors(jax.random.randint(key, shape, 0, sizes, jnp.int32))

    def from_factors(self, choices: Array) -> Array:
        return choices.reshape((*choices.shape[:-1], *self.shape)).astype(jnp.int32)

    def places(self, action: Array) -> Array:
        """`[..., factors]`: where each of an action's choices is listed. -1 stays nowhere."""
        choices = action if self.shape else action[..., None]
        return jnp.where(choices < 0, -1, choices + np.broadcast_to(self._starts, choices.shape))

    def marks(self, action: Array) -> Array:
        """`[..., A]`: 1 at each of an action's choices."""
        return jax.nn.one_hot(self.places(action), sum(self.sizes), dtype=jnp.float32).sum(-2)

    @property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *self.sizes[:-1]], dtype=np.int32)


def random_legal(key: Array, legal: Array, actions: Actions | None = None) -> Array:
    """A uniform choice among the legal actions, or among each factor's legal choices."""
    draws = jnp.where(legal, jax.random.uniform(key, legal.shape), -1)
    return (actions or Actions(legal.shape[-1:])).best(draws)
