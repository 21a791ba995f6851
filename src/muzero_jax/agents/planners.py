"""Turns an agent's settings, or a user's own `Search`, into the search that it runs."""

import functools
from collections.abc import Callable

import mctx

from muzero_jax import search
from muzero_jax.agents.config import Engine, Gumbel, Puct

Policy = Callable[..., mctx.PolicyOutput]
"""`(params, key, root, recurrent_fn, num_simulations, invalid_actions)`, as in mctx."""


def make_policy(config: Gumbel | Puct | search.Search, engine: Engine, noisy: bool) -> Policy:
    if isinstance(config, search.Search):
        if isinstance(config.choice, search.ByVisits):
            config = config.replace(choice=search.ByVisits())  # the agent does the sampling
        return config if noisy else config.replace(noise=search.no_noise)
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
            waves=config.waves,
            engine=engine,
        )
    by_tree = config.normalise == "tree"
    return functools.partial(
        search.muzero_policy,
        qtransform=search.q_by_tree_min_max()
        if by_tree
        else mctx.qtransform_by_parent_and_siblings,
        dirichlet_fraction=config.dirichlet_fraction * noisy,
        dirichlet_alpha=config.dirichlet_alpha,
        pb_c_init=config.c_init,
        temperature=0.0,  # the agent samples, since its temperature differs between games
        engine=engine,
    )
