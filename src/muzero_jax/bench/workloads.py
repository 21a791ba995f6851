"""Searches over a tiny model, where the tree's own cost shows, and over a user's."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from muzero_jax import search
from muzero_jax.bench.measure import Workload

Shape = tuple[int, int, int]
"""Batch, actions, simulations."""

REFERENCE_GRID = [
    (256, 2, 50), (256, 7, 32), (256, 18, 50), (256, 82, 32),
    (16, 362, 200), (8, 4672, 50), (1, 82, 800),
]  # fmt: skip
NEAR_GRID = [
    (192, 3, 64), (320, 6, 28), (200, 20, 40), (128, 65, 24),
    (24, 226, 128), (4, 2187, 64), (1, 100, 600),
]  # fmt: skip
SMALL_SEARCHES = [(512, 4, 16), (1, 7, 200)]
DEEP_TREES = [(1, 18, 800), (4, 7, 800)]
_WIDTH = 32


def policy_workload(
    name: str,
    params: Any,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    policy: Callable[..., mctx.PolicyOutput] = search.gumbel_muzero_policy,
    baseline: Callable[..., mctx.PolicyOutput] = mctx.gumbel_muzero_policy,
    noise_option: str | None = None,
) -> Workload:
    """A model under `policy`, which may be any `Search`, beside `baseline`.

    `noise_option` names a keyword of both that is 0.25 for timing and 0 for comparing visits.
    """

    def run(policy: Callable[..., Any], params: Any, key: Array, root: Any, noise: Array) -> Any:
        options = {noise_option: noise} if noise_option else {}
        output = policy(params, key, root, recurrent_fn, num_simulations, **options)
        return output.search_tree.summary().visit_counts, output.action, output.action_weights

    def model_alone(params: Any, key: Array, root: Any, noise: Array) -> Any:
        return model_calls(params, key, root, recurrent_fn, num_simulations)

    inputs = (params, jax.random.key(1), root)
    return Workload(
        name,
        len(root.value) * num_simulations,
        (*inputs, jnp.float32(0.25)),
        functools.partial(run, policy),
        functools.partial(run, baseline),
        model_alone,
        (*inputs, jnp.float32(0)),
    )


def model_calls(
    params: Any, key: Array, root: mctx.RootFnOutput, recurrent_fn: mctx.RecurrentFn, count: int
) -> Any:
    """A chain of model calls whose outputs are all kept, as cheaply as XLA allows."""
    batch_size, num_actions = root.prior_logits.shape

    def call(index: Array, embedding: Any) -> Any:
        action = (jnp.arange(batch_size, dtype=jnp.int32) + index) % num_actions
        return recurrent_fn(params, key, action, embedding)

    shapes = jax.eval_shape(call, jnp.int32(0), root.embedding)[0]
    start = (jax.tree.map(jnp.zeros_like, shapes), root.embedding)
    return lax.fori_loop(0, count, lambda index, last: call(index, last[1]), start)


def toy_workloads(shapes: list[Shape], peak: float | None = None) -> Iterator[Workload]:
    """Both searches at each shape. With `peak`, every prior puts that much on one action."""
    for batch_size, num_actions, simulations in shapes:
        model = toy_model(batch_size, num_actions, peak)
        shape = f"B={batch_size} A={num_actions} S={simulations}"
        yield policy_workload(
            f"pUCT {shape}",
            *model,
            simulations,
            search.muzero_policy,
            mctx.muzero_policy,
            "dirichlet_fraction",
        )
        yield policy_workload(f"Gumbel {shape}", *model, simulations)


def toy_model(
    batch_size: int, num_actions: int, peak: float | None = None
) -> tuple[Any, mctx.RootFnOutput, mctx.RecurrentFn]:
    """One 32-wide tanh layer with random weights, logits of deviation near 1.5, and discount -1."""
    keys = jax.random.split(jax.random.key(0), 5)
    params = {
        "state": jax.random.normal(keys[0], (_WIDTH, _WIDTH)) / _WIDTH**0.5,
        "action": jax.random.normal(keys[1], (num_actions, _WIDTH)),
        "policy": jax.random.normal(keys[2], (_WIDTH, num_actions)) * 0.37,
        "scalars": jax.random.normal(keys[3], (_WIDTH, 2)) / _WIDTH**0.5,
    }

    def predict(params: Any, state: Array) -> tuple[Array, Array, Array]:
        logits = state @ params["policy"]
        if peak is not None:
            is_top = logits == jnp.max(logits, axis=-1, keepdims=True)
            others = jax.nn.log_softmax(jnp.where(is_top, -jnp.inf, logits))
            logits = jnp.where(is_top, jnp.log(peak), jnp.log(1 - peak) + others)
        scalars = jnp.tanh(state @ params["scalars"])
        return logits, scalars[:, 0], 0.1 * scalars[:, 1]

    def recurrent_fn(params: Any, key: Array, action: Array, state: Array) -> Any:
        state = jnp.tanh(state @ params["state"] + params["action"][action])
        logits, value, reward = predict(params, state)
        discount = jnp.full_like(value, -1)
        return mctx.RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=logits, value=value
        ), state

    state = jnp.tanh(jax.random.normal(keys[4], (batch_size, _WIDTH)))
    logits, value, _ = predict(params, state)
    return (
        params,
        mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state),
        recurrent_fn,
    )
