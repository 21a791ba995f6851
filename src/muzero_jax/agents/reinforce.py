"""REINFORCE: imitate your own moves, each weighted by how well its game went."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from muzero_jax.agents.imitation import Imitation
from muzero_jax.core.types import PyTree, Step


@dataclasses.dataclass(frozen=True, eq=False)
class Reinforce(Imitation):
    """Rows must have been sampled by the present weights, and hold their return as `value`.

    The baseline is the batch's mean return.
    """

    def loss(self, params: PyTree, targets: Step) -> tuple[dict[str, Array], Array]:
        played = ~targets.last
        baseline = jnp.sum(targets.value * played) / jnp.maximum(jnp.sum(played), 1)
        surprise, advantage = super().loss(params, targets)[0]["loss"], targets.value - baseline
        losses = {"loss": advantage * surprise, "entropy": surprise}
        return losses | {"return": targets.value * played}, jnp.abs(advantage)
