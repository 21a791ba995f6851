"""Chance nodes, as a model and a rule for the one search.

Levels alternate between decisions and chance. Outcomes are numbered after the actions, as in mctx,
and each kind of node gives the other kind's numbers no prior.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import mctx
from jax import Array, lax
from mctx._src.base import StochasticRecurrentState

from muzero_jax.search.driver import Search
from muzero_jax.search.node import Node
from muzero_jax.search.planting import check_root
from muzero_jax.search.rules import Rule, chance, compact, is_compact


def alternate(decision_rule: Rule, num_actions: int) -> Rule:
    """`decision_rule` at even depths, and `chance` at odd ones."""

    def score(node: Node) -> Array:
        is_action = lax.iota(jnp.int32, len(node.exists)) < num_actions
        decision = decision_rule(node.replace(exists=node.exists & is_action))
        return jnp.where(node.depth % 2 == 0, decision, chance(node))

    return compact(score) if is_compact(decision_rule) else score


def with_chance(search: Search, num_actions: int, outcomes: int) -> Search:
    """The same search, for a model whose nodes alternate between decisions and chance."""
    rule = alternate(search.interior_rule, num_actions)
    return search.replace(interior_rule=rule, outcomes=outcomes)


def stochastic(search: Search) -> Callable[..., mctx.PolicyOutput]:
    """Any search as a policy that takes mctx's decision and chance functions."""

    def policy(
        params: Any,
        rng_key: Array,
        root: mctx.RootFnOutput,
        decision_recurrent_fn: Callable[..., Any],
        chance_recurrent_fn: Callable[..., Any],
        num_simulations: int,
        invalid_actions: Array | None = None,
        loop_fn: mctx.LoopFn = lax.fori_loop,
    ) -> mctx.PolicyOutput:
        num_actions = check_root(root, invalid_actions).shape[-1]
        root, recurrent_fn, outcomes = _join_models(
            params, rng_key, root, decision_recurrent_fn, chance_recurrent_fn
        )
        return with_chance(search, num_actions, outcomes)(
            params, rng_key, root, recurrent_fn, num_simulations, invalid_actions, loop_fn
        )

    return policy


def side_by_side(at_chance: Array, of_actions: Array, of_outcomes: Array, absent: float) -> Array:
    """`[B, actions + outcomes]`, with the other kind of node's entries `absent`."""
    at_chance = at_chance[:, None]
    parts = [jnp.where(at_chance, absent, of_actions), jnp.where(at_chance, of_outcomes, absent)]
    return jnp.concatenate(parts, axis=-1)


def _join_models(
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
            prior_logits=side_by_side(
                deciding, drawn.action_logits, decided.chance_logits, -jnp.inf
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
