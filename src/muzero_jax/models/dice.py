"""AlphaZero's model for a game with chance: each move leads to a node that averages over rolls."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax.core.batches import select
from muzero_jax.core.types import Chance, PyTree, TimeStep
from muzero_jax.models.simulator import Evaluate
from muzero_jax.search import RulesOutput
from muzero_jax.search.chance_nodes import side_by_side

_DECIDING = -1
_TIE_BREAK = 1e-3  # or a short search would always see the same few of equally likely rolls


class Pending(NamedTuple):
    game: PyTree
    action: Array  # that awaits its roll, or `_DECIDING`


@dataclasses.dataclass(frozen=True)
class Dice:
    chance: Chance
    evaluate: Evaluate
    gamma: float = 1.0

    def root(self, params: PyTree, key: Array, step: TimeStep) -> mctx.RootFnOutput:
        logits, value = self.evaluate(params, key, step)
        embedding = Pending(step.game, jnp.full(value.shape, _DECIDING, jnp.int32))
        return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=embedding)

    def step(
        self, params: PyTree, key: Array, index: Array, embedding: Pending
    ) -> tuple[RulesOutput, Pending]:
        """Both kinds of node cost one roll: a chance node starts at the value of a random one."""
        keys = jax.random.split(key, len(index) + 3)
        game, deciding = embedding.game, embedding.action == _DECIDING
        action = jnp.where(deciding, index, embedding.action)
        odds = jnp.log(jax.vmap(self.chance.odds)(game, action))
        chosen = index - self.chance.spec.num_actions
        outcome = jnp.where(deciding, jax.random.categorical(keys[0], odds), chosen)
        step = jax.vmap(self.chance.resolve)(game, keys[3:], action, outcome.astype(jnp.int32))
        logits, value = self.evaluate(params, keys[1], step)
        value, discount = jnp.where(step.discount == 0, 0, value), self.gamma * step.discount
        odds += _TIE_BREAK * jax.random.uniform(keys[2], odds.shape, odds.dtype)
        output = RulesOutput(
            reward=jnp.where(deciding, 0, step.reward),
            discount=jnp.where(deciding, 1, discount),
            prior_logits=side_by_side(deciding, logits, odds, -jnp.inf),
            value=jnp.where(deciding, step.reward + discount * value, value),
            legal=side_by_side(deciding, step.legal, odds > -jnp.inf, False),
            terminal=~deciding & step.last,
        )
        after = Pending(step.game, jnp.full_like(action, _DECIDING))
        return output, select(deciding, Pending(game, action), after)
