"""Chance nodes, as a model and a rule for the one search.

Levels alternate between decisions and chance. Outcomes are numbered after the actions, as in mctx,
and each kind of node gives the other kind's numbers no prior.
"""

from typing import Any

import jax.numpy as jnp
import mctx
from jax import Array, lax
from mctx._src.base import StochasticRecurrentState

from muzero_jax.search.node import Node
from muzero_jax.search.rules import Rule, chance, compact, is_compact


def alternate(decision_rule: Rule, num_actions: int) -> Rule:
    """`decision_rule` at even depths, and `chance` at odd ones."""

    def score(node: Node) -> Array:
        is_action = lax.iota(jnp.int32, len(node.exists)) < num_actions
        decision = decision_rule(node.replace(exists=node.exists & is_action))
        return jnp.where(node.depth % 2 == 0, decision, chance(node))

    return compact(score) if is_compact(decision_rule) else score


def join_models(
    params: Any, key: Array, root: mctx.RootFnOutput, decision_fn: Any, chance_fn: Any
) -> tuple[mctx.RootFnOutput, mctx.RecurrentFn, int]:
    """The root and the model of the alternating tree, and the number of chance outcomes."""
    num_actions = root.prior_logits.shape[-1]
    any_action = jnp.zeros_like(root.value, jnp.int32)
    example, afterstate = decision_fn(params, key, any_action, root.embedding)
    outcomes = example.chance_logits.shape[-1]

    def recurrent_fn(params: Any, key: Array, index: Array, state: Any) -> tuple[Any, Any]:
        action = jnp.minimum(index, num_actions - 1)
        outcome = jnp.maximum(index - num_actions, 0)
        decided, afterstate = decision_fn(params, key, action, state.state_embedding)
        drawn, next_state = chance_fn(params, key, outcome, state.afterstate_embedding)
        deciding = state.is_decision_node
        output = mctx.RecurrentFnOutput(
            prior_logits=jnp.concatenate(
                [
                    jnp.where(deciding[:, None], -jnp.inf, drawn.action_logits),
                    jnp.where(deciding[:, None], decided.chance_logits, -jnp.inf),
                ],
                axis=-1,
            ),
            value=jnp.where(deciding, decided.afterstate_value, drawn.value),
            reward=jnp.where(deciding, 0, drawn.reward),
            discount=jnp.where(deciding, 1, drawn.discount),
        )
        return output, _state(next_state, afterstate, ~deciding)

    embedding = _state(root.embedding, afterstate, any_action == 0)
    return root.replace(embedding=embedding), recurrent_fn, outcomes


def _state(state: Any, afterstate: Any, is_decision: Array) -> Any:
    return StochasticRecurrentState(
        state_embedding=state, afterstate_embedding=afterstate, is_decision_node=is_decision
    )
