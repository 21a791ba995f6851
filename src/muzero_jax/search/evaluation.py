"""The third step of a simulation: ask the model about the leaves, and store what it says."""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from muzero_jax.search.noise import LOWEST
from muzero_jax.search.table import TERMINAL, pack, put, take
from muzero_jax.search.tree import CompactTree

ModelCall = Callable[[Array, Any], Any]
"""`(action, embedding) -> (output, embedding)`."""


@chex.dataclass(frozen=True)
class RulesOutput(mctx.RecurrentFnOutput):
    """What a model that knows the rules can return in place of `mctx.RecurrentFnOutput`."""

    legal: Array  # [B, A] other actions are never tried, at any depth
    terminal: Array  # [B] such a node is never expanded


def evaluate(
    tree: CompactTree, leaf: Array, parent: Array, action: Array, model: ModelCall
) -> tuple[CompactTree, Array]:
    """Calls the model once for `[B, L]` leaves, and stores their logits and embeddings.

    The rest of its answers come back as `[B, L, 4]` words, from the field `reward` on.
    """
    rows = jnp.repeat(tree.rows, leaf.shape[1])
    leaf, parent, action = leaf.reshape(-1), parent.reshape(-1), action.reshape(-1)
    before = jax.tree.map(lambda array: take(array, rows, parent), tree.embeddings)
    # Without the barrier XLA may fuse these reads past the writes below, and copy the tree for it.
    before, leaf = lax.optimization_barrier((before, leaf))
    output, after = model(action, before)
    _check_output(output, before, after, (len(rows), tree.logits.shape[-1]))
    output, after = lax.stop_gradient(jax.tree.map(jnp.asarray, (output, after)))

    logits = output.prior_logits
    terminal = jnp.zeros_like(leaf, bool)
    if isinstance(output, RulesOutput):
        logits = jnp.where(output.legal, jnp.maximum(logits.astype(jnp.float32), LOWEST), -jnp.inf)
        terminal = output.terminal | ~jnp.any(output.legal, axis=-1)
    words = pack(
        reward=output.reward,
        discount=output.discount,
        raw_value=output.value,
        num_children=jnp.where(terminal, TERMINAL, 0),
    )
    finite = (
        jnp.isfinite(output.reward) & jnp.isfinite(output.discount) & jnp.isfinite(output.value)
    )
    tree = tree.replace(
        finite=tree.finite & jnp.all((finite | (leaf < 0)).reshape(len(tree.size), -1), axis=-1),
        logits=put(tree.logits, (rows, leaf), logits),
        embeddings=jax.tree.map(
            lambda array, new: put(array, (rows, leaf), new), tree.embeddings, after
        ),
    )
    return tree, words.reshape(len(tree.size), -1, words.shape[-1])


def _check_output(output: Any, before: Any, after: Any, shape: tuple[int, int]) -> None:
    expected = {
        "prior_logits": shape,
        "value": shape[:1],
        "reward": shape[:1],
        "discount": shape[:1],
    }
    if isinstance(output, RulesOutput):
        expected |= {"legal": shape, "terminal": shape[:1]}
    for name, wanted in expected.items():
        if (found := jnp.shape(getattr(output, name))) != wanted:
            raise ValueError(f"recurrent_fn's {name} must have shape {wanted}, not {found}")
    given, returned = (jax.tree.map(jnp.shape, embedding) for embedding in (before, after))
    if jax.tree.flatten(given) != jax.tree.flatten(returned):
        raise ValueError(f"recurrent_fn must return an embedding shaped {given}, not {returned}")
