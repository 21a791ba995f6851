"""Sampled MuZero: any model, with a few drawn actions at each node in place of all of them."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax.core.actions import Actions, inverse_cdf
from muzero_jax.core.types import Model, PyTree, TimeStep
from muzero_jax.search import RulesOutput
from muzero_jax.search.noise import LOWEST


class Drawn(NamedTuple):
    """The tree numbers a node's actions by their place here."""

    inner: PyTree
    actions: Array  # [B, K, ...]


@dataclasses.dataclass(frozen=True)
class Sampled:
    model: Model
    actions: Actions
    count: int
    uniform: float = 0.1  # the share of the proposal that is spread over all legal choices

    def draw(self, key: Array, logits: Array, legal: Array) -> tuple[Array, Array]:
        """`[B, K]` actions and their logits, which are -inf for a repeat.

        The prior is `(share of the draws / proposal) * policy`. Without the division, a likely
        action would be favoured twice: by the draw, and again by its prior.
        """
        legal = self.actions.by_factor(legal, False)
        logits = jnp.maximum(self.actions.by_factor(logits.astype(jnp.float32), 0), LOWEST)
        policy = jax.nn.softmax(logits, where=legal)
        spread = legal / jnp.maximum(jnp.sum(legal, axis=-1, keepdims=True), 1)
        proposal = (1 - self.uniform) * policy + self.uniform * spread.astype(jnp.float32)
        shape = (len(logits), self.count, len(self.actions.sizes), 1)
        choices = inverse_cdf(jax.random.uniform(key, shape, jnp.float32), proposal[:, None])

        def log_of(shares: Array) -> Array:
            chosen = jnp.take_along_axis(shares[:, None], choices[..., None], axis=-1)[..., 0]
            return jnp.sum(jnp.log(jnp.maximum(chosen, 1e-30)), axis=-1)

        same = jnp.all(choices[:, :, None] == choices[:, None], axis=-1)
        prior = jnp.log(jnp.sum(same, -1, jnp.float32)) + log_of(policy) - log_of(proposal)
        is_repeat = jnp.any(jnp.tril(same, -1), axis=-1)
        return self.actions.from_factors(choices), jnp.where(is_repeat, -jnp.inf, prior)

    def root(
        self, params: PyTree, key: Array, step: TimeStep, temperature: float = 1.0
    ) -> mctx.RootFnOutput:
        model_key, key = jax.random.split(key)
        root = self.model.root(params, model_key, step)
        actions, logits = self.draw(key, root.prior_logits / temperature, step.legal)
        return root.replace(prior_logits=logits, embedding=Drawn(root.embedding, actions))

    def step(
        self, params: PyTree, key: Array, index: Array, embedding: Drawn
    ) -> tuple[RulesOutput, Drawn]:
        model_key, key = jax.random.split(key)
        output, inner = self.model.step(
            params, model_key, chosen(embedding, index), embedding.inner
        )
        legal, terminal = jnp.ones_like(output.prior_logits, bool), jnp.zeros_like(index, bool)
        if isinstance(output, RulesOutput):
            legal, terminal = output.legal, output.terminal
        actions, logits = self.draw(key, output.prior_logits, legal)
        drawn = RulesOutput(
            reward=output.reward,
            discount=output.discount,
            prior_logits=logits,
            value=output.value,
            legal=logits != -jnp.inf,
            terminal=terminal,
        )
        return drawn, Drawn(inner, actions)

    def policy(self, drawn: Drawn, weights: Array) -> Array:
        """Each factor's share of `[B, K]` weights: all that a factored policy can learn of them."""
        return jnp.einsum("bk,bka->ba", weights, self.actions.marks(drawn.actions))


def chosen(drawn: Drawn, index: Array) -> Array:
    return drawn.actions[jnp.arange(len(index)), index]
