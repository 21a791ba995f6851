"""A learned model whose rewards are the differences of a predicted running sum."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax.core.types import PyTree, TimeStep
from muzero_jax.models.learned import Learned
from muzero_jax.networks.efficient import Carry, ValuePrefix


class Running(NamedTuple):
    carry: Carry
    total: Array  # [B, 1], as is the next
    steps: Array


@dataclasses.dataclass(frozen=True)
class Prefixed:
    model: Learned
    prefix: ValuePrefix
    horizon: int  # the sum starts again after as many steps as training unrolls

    def root(self, params: PyTree, key: Array, step: TimeStep) -> mctx.RootFnOutput:
        root = self.model.root(params, key, step)
        zero = jnp.zeros_like(root.value)[:, None]
        running = Running(self.prefix.start(len(zero)), zero, zero)
        return root.replace(embedding=(root.embedding, running))

    def step(
        self, params: PyTree, key: Array, action: Array, embedding: tuple[Array, Running]
    ) -> tuple[mctx.RecurrentFnOutput, tuple[Array, Running]]:
        state, before = embedding
        output, state = self.model.step(params, key, action, state)
        carry, logits = self.model.network.apply(params, before.carry, state, method="sum_rewards")
        after = Running(carry, self.model.support.decode(logits)[:, None], before.steps + 1)
        kept = jax.tree.map(lambda x: jnp.where(after.steps < self.horizon, x, 0), after)
        return output.replace(reward=(after.total - before.total)[:, 0]), (state, kept)
