"""Stochastic MuZero's model: an action leads to an afterstate, and a chance code from there on."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax.core.batches import select
from muzero_jax.core.types import PyTree, TimeStep
from muzero_jax.models.learned import Learned
from muzero_jax.search.chance_nodes import side_by_side


class Either(NamedTuple):
    state: Array  # or afterstate
    deciding: Array


@dataclasses.dataclass(frozen=True)
class Afterstates:
    model: Learned
    num_actions: int
    num_outcomes: int

    def root(self, params: PyTree, key: Array, step: TimeStep) -> mctx.RootFnOutput:
        root = self.model.root(params, key, step)
        return root.replace(embedding=Either(root.embedding, jnp.ones_like(root.value, bool)))

    def step(
        self, params: PyTree, key: Array, index: Array, embedding: Either
    ) -> tuple[mctx.RecurrentFnOutput, Either]:
        """A batch holds both kinds of node, so each takes both steps and keeps its own."""
        network, (state, deciding) = self.model.network, embedding
        action = jnp.minimum(index, self.num_actions - 1)
        afterstate, *_ = network.apply(params, state, action, method="dynamics")
        odds, q = network.apply(params, afterstate, method="foresee")
        code = jax.nn.one_hot(index - self.num_actions, self.num_outcomes, dtype=jnp.float32)
        arrival = network.apply(params, state, code, method="resolve")
        resolved, state = self.model.arrive(params, *arrival)
        output = mctx.RecurrentFnOutput(
            reward=jnp.where(deciding, 0, resolved.reward),
            discount=jnp.where(deciding, 1, resolved.discount),
            prior_logits=side_by_side(deciding, resolved.prior_logits, odds, -jnp.inf),
            value=jnp.where(deciding, self.model.support.decode(q), resolved.value),
        )
        return output, Either(select(deciding, afterstate, state), ~deciding)
