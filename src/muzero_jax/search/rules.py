"""Selection rules: functions from a node to a score per child. The best legal child is taken."""

import dataclasses
from collections.abc import Callable

import chex
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.exponential import exp_below_zero
from muzero_jax.search.extremes import highest, in_one_pass, total
from muzero_jax.search.node import Node

Rule = Callable[[Node], Array]
QTransform = Callable[[Node], Array]


@dataclasses.dataclass(frozen=True)
class compact:
    """Declares that a rule or a Q transform does not need to see every action.

    A compact rule never prefers an unvisited child to another with a higher prior. A compact Q
    transform gives all unvisited children the same value.
    """

    function: Rule

    def __call__(self, node: Node) -> Array:
        return self.function(node)


def is_compact(function: Rule) -> bool:
    return isinstance(function, compact)


def compact_like(qtransform: QTransform, rule: Rule) -> Rule:
    """A rule that is compact if its Q transform is."""
    return compact(rule) if is_compact(qtransform) else rule


def puct(qtransform: QTransform, c_init: chex.Numeric = 1.25, c_base: chex.Numeric = 19652) -> Rule:
    """MuZero's rule: Q plus a bonus that follows the prior and fades with visits."""

    def score(node: Node) -> Array:
        total = node.total_visits.astype(jnp.float32)
        weight = jnp.sqrt(total) * (c_init + jnp.log((total + c_base + 1) / c_base))
        return qtransform(node) + weight * node.prior / (node.visits + 1)

    return compact_like(qtransform, score)


def improved_policy(qtransform: QTransform) -> Rule:
    """Gumbel MuZero's rule below the root: visits track `softmax(logits + Q)`."""

    def score(node: Node) -> Array:
        logits = node.logits + qtransform(node)
        weights = exp_below_zero(logits - in_one_pass(highest(logits))[0])
        weights = lax.optimization_barrier(weights)  # or XLA works them out at each use
        # Probability less share of visits, both times their two denominators.
        return weights * node.total_visits - in_one_pass(total(weights))[0] * node.visits

    return compact_like(qtransform, score)


@compact
def chance(node: Node) -> Array:
    """Stochastic MuZero's rule at a chance node: visits track the outcomes' probabilities."""
    return node.prior / (node.visits + 1)
