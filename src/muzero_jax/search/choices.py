"""Final choices: from the searched root, over every action, to a move and a policy target."""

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


def by_visits(temperature: chex.Numeric = 1.0) -> Choice:
    """Samples from `visits ** (1 / temperature)`. The target is the share of visits."""

    def choose(root: Root) -> tuple[Array, Array]:
        tiny = jnp.finfo(jnp.float32).tiny
        counts = jnp.where(root.total_visits > 1, root.visits.astype(jnp.float32), root.prior)
        logits = jnp.log(counts / jnp.max(counts)) / jnp.maximum(jnp.float32(temperature), tiny)
        return jax.random.categorical(root.key, logits), counts / jnp.sum(counts)

    return choose


def halving_winner(qtransform: QTransform) -> Choice:
    """The best of the last survivors. The target is the improved policy, `softmax(logits + Q)`."""

    def choose(root: Root) -> tuple[Array, Array]:
        logits = root.logits + qtransform(root)
        most_sent, top = in_one_pass(highest(root.sent), highest(logits))
        scores = jnp.where(root.sent == most_sent, halving_score(root, qtransform), -jnp.inf)
        weights = jnp.exp(logits - top)
        return root.best(scores), weights / jnp.sum(weights)

    return choose
