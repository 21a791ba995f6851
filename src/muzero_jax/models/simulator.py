"""AlphaZero's model: the real rules, and something to judge positions."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax.core.types import Game, Model, PyTree, TimeStep
from muzero_jax.envs.symmetries import Symmetries
from muzero_jax.search import RulesOutput

Evaluate = Callable[[PyTree, Array, TimeStep], tuple[Array, Array]]
"""`(params, key, positions) -> (logits, value)`."""


def by_network(model: Model, symmetries: Symmetries | None = None) -> Evaluate:
    """What a learned model says of its roots, each under its own random symmetry if any."""

    def evaluate(params: PyTree, key: Array, step: TimeStep) -> tuple[Array, Array]:
        if symmetries is None:
            root = model.root(params, key, step)
            return root.prior_logits, root.value
        index = jax.random.randint(key, step.last.shape, 0, len(symmetries.cells))
        root = model.root(
            params, key, step._replace(obs=jax.vmap(symmetries.turn)(index, step.obs))
        )
        return jax.vmap(symmetries.turn_back)(index, root.prior_logits), root.value

    return evaluate


@dataclasses.dataclass(frozen=True)
class Simulator:
    game: Game
    evaluate: Evaluate
    gamma: float = 1.0

    def root(self, params: PyTree, key: Array, step: TimeStep) -> mctx.RootFnOutput:
        logits, value = self.evaluate(params, key, step)
        return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=step.game)

    def step(
        self, params: PyTree, key: Array, action: Array, embedding: PyTree
    ) -> tuple[RulesOutput, PyTree]:
        keys = jax.random.split(key, len(action) + 1)
        step = jax.vmap(self.game.step)(embedding, keys[1:], action)
        logits, value = self.evaluate(params, keys[0], step)
        output = RulesOutput(
            reward=step.reward,
            discount=self.gamma * step.discount,
            prior_logits=logits,
            value=jnp.where(step.discount == 0, 0, value),
            legal=step.legal,
            terminal=step.last,
        )
        return output, step.game
