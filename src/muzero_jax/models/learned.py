"""MuZero's model: the search sees only hidden states."""

import dataclasses

import mctx
from jax import Array

from muzero_jax.core.support import TURNS, Support
from muzero_jax.core.types import Network, PyTree, TimeStep


@dataclasses.dataclass(frozen=True)
class Learned:
    network: Network
    support: Support
    gamma: float

    def root(self, params: PyTree, key: Array, step: TimeStep) -> mctx.RootFnOutput:
        state = self.network.apply(params, step.obs, method="represent")
        logits, value = self.network.apply(params, state, method="predict")
        return mctx.RootFnOutput(
            prior_logits=logits, value=self.support.decode(value), embedding=state
        )

    def step(
        self, params: PyTree, key: Array, action: Array, embedding: Array
    ) -> tuple[mctx.RecurrentFnOutput, Array]:
        return self.arrive(
            params, *self.network.apply(params, embedding, action, method="dynamics")
        )

    def arrive(
        self, params: PyTree, state: Array, reward: Array, discount: Array
    ) -> tuple[mctx.RecurrentFnOutput, Array]:
        """From a next state, and the logits of its reward and discount."""
        logits, value = self.network.apply(params, state, method="predict")
        output = mctx.RecurrentFnOutput(
            reward=self.support.decode(reward),
            # Predicted, since whose turn it is does not follow from the depth in every game.
            discount=self.gamma * TURNS.decode(discount),
            prior_logits=logits,
            value=self.support.decode(value),
        )
        return output, state
