"""Runs a policy on mctx's dense tree, with this package's guarantees around it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero_jax.search.driver import flagged
from muzero_jax.search.evaluation import RulesOutput
from muzero_jax.search.noise import LOWEST


@chex.dataclass(frozen=True)
class DenseTree(mctx.Tree):
    @property
    def finite(self) -> Array:
        values = jnp.all(jnp.isfinite(self.node_values), axis=-1)
        return values & jnp.all(self.children_prior_logits < jnp.inf, axis=(-2, -1))

    def to_mctx(self) -> mctx.Tree:
        return mctx.Tree(**_fields(self))


def widened(output: Any) -> Any:
    """A model's output in float32 or wider, since mctx keeps statistics in the model's type."""

    def widen(array: Array) -> Array:
        return jnp.asarray(array, jnp.promote_types(jnp.result_type(array), jnp.float32))

    keep = ("embedding", "legal", "terminal")
    return output.replace(
        **{name: widen(x) for name, x in _fields(output).items() if name not in keep}
    )


def widening(model: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        output, embedding = model(*arguments)
        output = widened(output)
        if isinstance(output, RulesOutput):
            output = output.replace(
                prior_logits=jnp.where(output.legal, output.prior_logits, LOWEST)
            )
        return output, embedding

    return call


def checked(output: mctx.PolicyOutput) -> mctx.PolicyOutput:
    tree = DenseTree(**_fields(output.search_tree))
    action, weights = jax.vmap(flagged)(output.action, output.action_weights, tree.finite)
    return mctx.PolicyOutput(action=action, action_weights=weights, search_tree=tree)


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
