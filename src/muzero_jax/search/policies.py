"""mctx's three policies, with its arguments, on the compact tree.

`qtransform` is one of mctx's three, bare or through `functools.partial`, or a `compact` function of
a `Node`. Any other is taken to be a function of mctx's dense tree, and runs on mctx's engine, as
everything does with `engine="mctx"`.
"""

from collections.abc import Callable
from typing import Any, Literal

import chex
import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from muzero_jax.search import mctx_engine
from muzero_jax.search.chance_nodes import stochastic
from muzero_jax.search.choices import sample
from muzero_jax.search.driver import check_max_depth, check_positive
from muzero_jax.search.noise import dirichlet_noise
from muzero_jax.search.planting import check_root
from muzero_jax.search.qtransforms import from_mctx
from muzero_jax.search.recipes import gumbel_search, muzero_search
from muzero_jax.search.rules import QTransform, is_compact

Engine = Literal["compact", "mctx"]


def muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | None = None,
    loop_fn: mctx.LoopFn = lax.fori_loop,
    *,
    qtransform: Callable[..., Any] = mctx.qtransform_by_parent_and_siblings,
    dirichlet_fraction: chex.Numeric = 0.25,
    dirichlet_alpha: chex.Numeric = 0.3,
    pb_c_init: chex.Numeric = 1.25,
    pb_c_base: chex.Numeric = 19652,
    temperature: chex.Numeric = 1.0,
    engine: Engine = "compact",
) -> mctx.PolicyOutput:
    """MuZero's search. See `mctx.muzero_policy` for the arguments."""
    noise = (dirichlet_fraction, dirichlet_alpha)
    options = {"pb_c_init": pb_c_init, "pb_c_base": pb_c_base, "temperature": temperature}
    if transform := _ours(qtransform, engine):
        search = muzero_search(transform, *noise, pb_c_init, pb_c_base).replace(max_depth=max_depth)
        found = search(
            params, rng_key, root, recurrent_fn, num_simulations, invalid_actions, loop_fn
        )
        return _sampled(found, rng_key, temperature)
    return _on_mctx(
        mctx.muzero_policy, params, rng_key, root, [recurrent_fn], num_simulations,
        invalid_actions, max_depth, loop_fn, noise, qtransform=qtransform, **options,
    )  # fmt: skip


def gumbel_muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | None = None,
    loop_fn: mctx.LoopFn = lax.fori_loop,
    *,
    qtransform: Callable[..., Any] = mctx.qtransform_completed_by_mix_value,
    max_num_considered_actions: int = 16,
    gumbel_scale: chex.Numeric = 1.0,
    waves: bool = False,
    engine: Engine = "compact",
) -> mctx.PolicyOutput:
    """Gumbel MuZero's search. See `mctx.gumbel_muzero_policy`; `SequentialHalving` has waves."""
    if transform := _ours(qtransform, engine):
        search = gumbel_search(transform, max_num_considered_actions, gumbel_scale, waves)
        search = search.replace(max_depth=max_depth)
        return search(
            params, rng_key, root, recurrent_fn, num_simulations, invalid_actions, loop_fn
        )
    if waves:
        raise ValueError(
            "mctx's engine has no waves: use the compact engine and a qtransform it knows"
        )
    return _on_mctx(
        mctx.gumbel_muzero_policy, params, rng_key, root, [recurrent_fn], num_simulations,
        invalid_actions, max_depth, loop_fn, None, qtransform=qtransform,
        max_num_considered_actions=max_num_considered_actions, gumbel_scale=gumbel_scale,
    )  # fmt: skip


def stochastic_muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    decision_recurrent_fn: Callable[..., Any],
    chance_recurrent_fn: Callable[..., Any],
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | None = None,
    loop_fn: mctx.LoopFn = lax.fori_loop,
    *,
    qtransform: Callable[..., Any] = mctx.qtransform_by_parent_and_siblings,
    dirichlet_fraction: chex.Numeric = 0.25,
    dirichlet_alpha: chex.Numeric = 0.3,
    pb_c_init: chex.Numeric = 1.25,
    pb_c_base: chex.Numeric = 19652,
    temperature: chex.Numeric = 1.0,
    engine: Engine = "compact",
) -> mctx.PolicyOutput:
    """Stochastic MuZero's search. See `mctx.stochastic_muzero_policy` for the arguments."""
    models = [decision_recurrent_fn, chance_recurrent_fn]
    noise = (dirichlet_fraction, dirichlet_alpha)
    options = {"pb_c_init": pb_c_init, "pb_c_base": pb_c_base, "temperature": temperature}
    if transform := _ours(qtransform, engine):
        search = muzero_search(transform, *noise, pb_c_init, pb_c_base).replace(max_depth=max_depth)
        found = stochastic(search)(
            params, rng_key, root, *models, num_simulations, invalid_actions, loop_fn
        )
        return _sampled(found, rng_key, temperature)
    return _on_mctx(
        mctx.stochastic_muzero_policy, params, rng_key, root, models, num_simulations,
        invalid_actions, max_depth, loop_fn, noise, qtransform=qtransform, **options,
    )  # fmt: skip


def _sampled(found: mctx.PolicyOutput, key: Array, temperature: chex.Numeric) -> mctx.PolicyOutput:
    """Draws the moves as mctx does: with its key, and at one temperature or `[B, 1]` of them."""
    action = sample(jax.random.split(key, 3)[0], found.action_weights, temperature)
    return found.replace(action=jnp.where(found.search_tree.finite, action, -1))


def _ours(qtransform: Callable[..., Any], engine: Engine) -> QTransform | None:
    if engine == "compact":
        return from_mctx(qtransform)
    if engine != "mctx":
        raise ValueError(f"engine must be 'compact' or 'mctx', not {engine!r}")
    if is_compact(qtransform):
        raise ValueError("mctx's engine cannot run a qtransform that is a function of a Node")
    return None


def _on_mctx(
    policy: Callable[..., mctx.PolicyOutput],
    params: Any,
    key: Array,
    root: mctx.RootFnOutput,
    models: list[Callable[..., Any]],
    num_simulations: int,
    invalid_actions: Array | None,
    max_depth: int | None,
    loop_fn: mctx.LoopFn,
    dirichlet: tuple[chex.Numeric, chex.Numeric] | None,
    **options: Any,
) -> mctx.PolicyOutput:
    invalid = check_root(root, invalid_actions)
    check_positive("num_simulations", num_simulations)
    check_max_depth(max_depth)
    root = mctx_engine.widened(root)
    if dirichlet is not None:
        # The noise that the compact engine would draw, in place of mctx's over every action.
        logits, _ = dirichlet_noise(*dirichlet)(
            jax.random.split(key, 3)[1], root.prior_logits, ~invalid
        )
        root = root.replace(prior_logits=logits)
        options["dirichlet_fraction"] = 0.0
    models = [mctx_engine.widening(model) for model in models]
    output = policy(
        params, key, root, *models, num_simulations, invalid_actions, max_depth, loop_fn, **options
    )
    return mctx_engine.checked(output)
