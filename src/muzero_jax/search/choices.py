"""Final choices: from the searched root, over every action, to a move and a policy target."""

import dataclasses
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.search.extremes import highest, in_one_pass
from muzero_jax.search.halving import halving_score
from muzero_jax.search.node import Root
from muzero_jax.search.rules import QTransform

Choice = Callable[[Root], tuple[Array, Array]]
"""`root -> (action, action_weights)`, with the root's vectors indexed by action."""


@dataclasses.dataclass(frozen=True)
class ByVisits:
    """Samples from `visits ** (1 / temperature)`. The target is the share of visits."""

    temperature: chex.Numeric = 0.0

    def __call__(self, root: Root) -> tuple[Array, Array]:
        if jnp.ndim(self.temperature):
            raise ValueError("a choice sees one root, so its temperature must be a scalar")
        counts = jnp.where(root.total_visits > 1, root.visits.astype(jnp.float32), root.prior)
        return sample(root.key, counts, self.temperature), counts / jnp.sum(counts)


def sample(key: Array, weights: Array, temperature: chex.Numeric) -> Array:
    """Draws from `weights ** (1 / temperature)`; at 0, uniformly from the largest."""
    temperature = jnp.maximum(jnp.float32(temperature), jnp.finfo(jnp.float32).tiny)
    largest = jnp.max(weights, axis=-1, keepdims=True)
    logits = jnp.where(weights == largest, 0, jnp.log(weights / largest) / temperature)
    # `jax.random.categorical`'s draw, which under `shard_map` would refuse a shared key.
    return jnp.argmax(logits + jax.random.gumbel(key, logits.shape, jnp.float32), axis=-1).astype(
        jnp.int32
    )


def halving_winner(qtransform: QTransform) -> Choice:
    """The best of the last survivors. The target is the improved policy, `softmax(logits + Q)`."""

    def choose(root: Root) -> tuple[Array, Array]:
        logits = root.logits + qtransform(root)
        most_sent, top = in_one_pass(highest(root.sent), highest(logits))
        scores = jnp.where(root.sent == most_sent, halving_score(root, qtransform), -jnp.inf)
        weights = jnp.exp(logits - top)
        return root.best(scores), weights / jnp.sum(weights)

    return choose
