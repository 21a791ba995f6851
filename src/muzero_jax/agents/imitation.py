"""Agents that learn from finished games with no search: the move played, or the outcome."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from muzero_jax.core.types import Batch, Decision, Exploration, PyTree, Spec, Step, TimeStep
from muzero_jax.search.choices import sample
from muzero_jax.search.noise import mask_logits


@dataclasses.dataclass(frozen=True, eq=False)
class _FromRows:
    network: nn.Module
    spec: Spec

    @property
    def window(self) -> dict[str, int]:
        return dict.fromkeys(Step._fields, 1)

    def init(self, key: Array) -> PyTree:
        blank = jax.tree.map(lambda x: jnp.zeros((1, *x.shape), x.dtype), self.spec.observation)
        return self.network.init(key, blank)

    def outputs(self, params: PyTree, obs: PyTree) -> Array:
        return jnp.asarray(self.network.apply(params, obs))

    def targets(
        self, params: PyTree, target_params: PyTree, key: Array, batch: Batch, updates: Array
    ) -> Step:
        return jax.tree.map(lambda x: x[:, 0], batch.rows)


@dataclasses.dataclass(frozen=True, eq=False)
class Imitation(_FromRows):
    """Its network gives logits, and learns to predict each row's action."""

    temperature: float = 0.0  # of play; 0 takes the likeliest move

    def act(
        self, params: PyTree, key: Array, step: TimeStep, explore: Exploration | None
    ) -> Decision:
        policy = jax.nn.softmax(mask_logits(self.outputs(params, step.obs), step.legal))
        temperature = self.temperature if explore is None else explore.temperature[:, None]
        return Decision(sample(key, policy, temperature), policy, jnp.zeros_like(step.reward))

    def loss(self, params: PyTree, targets: Step) -> tuple[dict[str, Array], Array]:
        logits = mask_logits(self.outputs(params, targets.obs), targets.legal)
        surprise = optax.softmax_cross_entropy_with_integer_labels(logits, targets.action)
        right = jnp.argmax(logits, axis=-1) == targets.action
        losses = {"loss": jnp.where(targets.last, 0, surprise), "accuracy": right & ~targets.last}
        return losses, jnp.zeros_like(surprise)


@dataclasses.dataclass(frozen=True, eq=False)
class Outcomes(_FromRows):
    """Its network gives a value, and learns each row's by squared error. It has no moves."""

    def loss(self, params: PyTree, targets: Step) -> tuple[dict[str, Array], Array]:
        error = self.outputs(params, targets.obs) - targets.value
        return {"loss": error**2}, jnp.abs(error)
