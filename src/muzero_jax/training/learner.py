"""The one learner: an optimiser step on any agent's loss, from any rows."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from muzero_jax.core.sharding import Shards
from muzero_jax.core.types import Agent, Batch, PyTree
from muzero_jax.training.config import Learning


class LearnerState(NamedTuple):
    params: PyTree
    average: PyTree  # what plays
    target: PyTree | None  # an earlier average, for targets
    optimiser: PyTree
    updates: Array


@dataclasses.dataclass(frozen=True)
class Learner:
    config: Learning
    agent: Agent
    schedule: int  # iterations
    target_period: int | None = None
    shards: Shards = Shards()

    def progress(self, updates: Array) -> Array:
        return jnp.minimum(updates / float(self.schedule * self.config.updates), 1)

    def learning_rate(self, updates: Array) -> Array:
        config, progress = self.config, self.progress(updates)
        if config.decay == "cosine":
            share = optax.cosine_decay_schedule(1.0, 1, config.final_rate)(progress)
        else:
            share = config.final_rate**progress
        drops = sum(updates >= start for start in config.rate_drops)
        warmth = jnp.clip((updates - config.idle_updates + 1) / (config.warmup_updates + 1), 0, 1)
        return config.learning_rate * warmth * share * 0.1**drops

    @property
    def _optimiser(self) -> optax.GradientTransformation:
        decay = self.config.weight_decay
        if self.config.optimiser == "sgd":
            sgd = optax.sgd(self.learning_rate, self.config.momentum)
            steps = [optax.add_decayed_weights(decay), sgd]
        elif self.config.optimiser == "rmsprop":
            rmsprop = optax.rmsprop(self.learning_rate, 0.95, 0.01 / 32**2, centered=True)
            steps = [optax.add_decayed_weights(decay), rmsprop]
        else:
            # This RMS lets matrices and the rest share a learning rate.
            options: dict[str, Any] = {
                "weight_decay": decay,
                "adam_b2": 0.99,
                "consistent_rms": 0.2,
            }
            if self.config.optimiser == "turbo-muon":
                options |= {"preconditioning": "aol", "ns_steps": 3, "beta": self.config.momentum}
            steps = [optax.contrib.muon(self.learning_rate, **options)]
        limit = self.config.max_gradient_norm
        return optax.chain(optax.clip_by_global_norm(limit) if limit else optax.identity(), *steps)

    def init(self, key: Array) -> LearnerState:
        return self.starting_from(self.agent.init(key))

    def starting_from(self, params: PyTree) -> LearnerState:
        target = params if self.target_period else None
        return LearnerState(params, params, target, self._optimiser.init(params), jnp.int32(0))

    def learn(
        self, state: LearnerState, key: Array, batch: Batch
    ) -> tuple[LearnerState, dict[str, Array], Array]:
        """Also returns the mean losses, and the error of each sample's value."""
        targets = self.agent.targets(state.params, state.target, key, batch, state.updates)

        def loss(params: PyTree) -> tuple[Array, tuple[dict[str, Array], Array]]:
            losses, errors = self.agent.loss(params, targets)
            means = {name: jnp.average(x, weights=batch.weight) for name, x in losses.items()}
            return jnp.mean(losses["loss"] * batch.weight), (means, errors)

        gradients, (metrics, errors) = jax.grad(loss, has_aux=True)(state.params)
        gradients = self.shards.mean(gradients)
        changes, optimiser = self._optimiser.update(gradients, state.optimiser, state.params)
        params, updates = optax.apply_updates(state.params, changes), state.updates + 1
        # Early on the average is shorter, so that it soon forgets the random start.
        keep = jnp.minimum(self.config.averaging, state.updates / (state.updates + 10))
        average, target = optax.incremental_update(params, state.average, 1 - keep), state.target
        if self.target_period:
            target = optax.periodic_update(average, target, updates, self.target_period)
        metrics["gradient_norm"] = optax.tree.norm(gradients)
        return LearnerState(params, average, target, optimiser, updates), metrics, errors
