"""The one learner: an optimiser step on any agent's loss, from any rows."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from muzero_jax.core.types import Agent, PyTree, Step
from muzero_jax.training.config import Learning


class LearnerState(NamedTuple):
    params: PyTree
    average: PyTree  # what plays
    optimiser: PyTree
    updates: Array


@dataclasses.dataclass(frozen=True)
class Learner:
    config: Learning
    agent: Agent
    schedule: int  # iterations

    def learning_rate(self, updates: Array) -> Array:
        config = self.config
        decay = optax.cosine_decay_schedule(
            config.learning_rate, float(self.schedule * config.updates), config.final_rate
        )
        return jnp.minimum((updates + 1) / (config.warmup_updates + 1), 1) * jnp.asarray(
            decay(updates)
        )

    @property
    def _optimiser(self) -> optax.GradientTransformation:
        return optax.chain(
            optax.clip_by_global_norm(self.config.max_gradient_norm),
            optax.contrib.muon(
                self.learning_rate,
                weight_decay=self.config.weight_decay,
                adam_b2=0.99,
                consistent_rms=0.2,  # so that matrices and the rest can share a learning rate
            ),
        )

    def init(self, key: Array) -> LearnerState:
        params = self.agent.init(key)
        return LearnerState(params, params, self._optimiser.init(params), jnp.int32(0))

    def learn(
        self, state: LearnerState, key: Array, rows: Step
    ) -> tuple[LearnerState, dict[str, Array]]:
        targets = self.agent.targets(key, rows)
        (loss, parts), gradients = jax.value_and_grad(self.agent.loss, has_aux=True)(
            state.params, targets
        )
        changes, optimiser = self._optimiser.update(gradients, state.optimiser, state.params)
        params = optax.apply_updates(state.params, changes)
        # Early on the average is shorter, so that it soon forgets the random start.
        keep = jnp.minimum(self.config.averaging, state.updates / (state.updates + 10))
        average = optax.incremental_update(params, state.average, 1 - keep)
        metrics = {"loss": loss, **parts, "gradient_norm": optax.tree.norm(gradients)}
        return LearnerState(params, average, optimiser, state.updates + 1), metrics
