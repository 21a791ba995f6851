"""Turns an agent's settings, or a user's own `Search`, into the search that it runs."""

import functools
from collections.abc import Callable

import mctx

from muzero_jax import search
from muzero_jax.agents.config import Gumbel, Puct

Policy = Callable[..., mctx.PolicyOutput]
"""`(params, key, root, recurrent_fn, num_simulations, invalid_actions)`, as in mctx."""


def make_search(config: Gumbel | Puct | search.Search, noisy: bool) -> search.Search:
    """Its choice is greedy. The agent samples, since its temperature differs between games."""
    if isinstance(config, search.Search):
        if isinstance(config.choice, search.ByVisits):
            config = config.replace(choice=search.ByVisits())
        return config if noisy else config.replace(noise=search.no_noise)
    if isinstance(config, Gumbel):
        q = search.q_completed_by_mix_value(
            config.value_scale, rescale_values=config.rescale_values
        )
        return search.gumbel_search(q, config.considered_actions, float(noisy), config.waves)
    by_tree = config.normalise == "tree"
    q = search.q_by_tree_min_max() if by_tree else search.q_by_parent_and_siblings()
    noise = config.dirichlet_fraction * noisy, config.dirichlet_alpha
    return search.muzero_search(q, *noise, config.c_init, temperature=0.0)


def on_mctx(config: Gumbel | Puct, noisy: bool) -> Policy:
    """The same on mctx's engine."""
    if isinstance(config, Gumbel):
        return functools.partial(
            search.gumbel_muzero_policy,
            qtransform=functools.partial(
                mctx.qtransform_completed_by_mix_value,
                value_scale=config.value_scale,
                rescale_values=config.rescale_values,
            ),
            max_num_considered_actions=config.considered_actions,
            gumbel_scale=float(noisy),
            engine="mctx",
        )
    return functools.partial(
        search.muzero_policy,
        dirichlet_fraction=config.dirichlet_fraction * noisy,
        dirichlet_alpha=config.dirichlet_alpha,
        pb_c_init=config.c_init,
        temperature=0.0,
        engine="mctx",
    )
