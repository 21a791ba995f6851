"""The built-in searches, put together from the public parts."""

import chex

from muzero_jax.search.choices import ByVisits, halving_winner
from muzero_jax.search.driver import Search
from muzero_jax.search.halving import SequentialHalving
from muzero_jax.search.noise import dirichlet_noise, gumbel_noise
from muzero_jax.search.qtransforms import q_by_parent_and_siblings, q_completed_by_mix_value
from muzero_jax.search.rules import QTransform, improved_policy, puct


def muzero_search(
    qtransform: QTransform = q_by_parent_and_siblings(),
    dirichlet_fraction: chex.Numeric = 0.25,
    dirichlet_alpha: chex.Numeric = 0.3,
    pb_c_init: chex.Numeric = 1.25,
    pb_c_base: chex.Numeric = 19652,
    temperature: chex.Numeric = 1.0,
) -> Search:
    """pUCT at every node, Dirichlet noise at the root, and a move sampled by visits."""
    rule = puct(qtransform, pb_c_init, pb_c_base)
    return Search(
        root_rule=rule,
        interior_rule=rule,
        noise=dirichlet_noise(dirichlet_fraction, dirichlet_alpha),
        choice=ByVisits(temperature),
    )


def gumbel_search(
    qtransform: QTransform = q_completed_by_mix_value(),
    max_num_considered_actions: int = 16,
    gumbel_scale: chex.Numeric = 1.0,
    waves: bool = False,
) -> Search:
    """Sequential halving over Gumbel-sampled root actions, and the improved policy below."""
    return Search(
        root_rule=SequentialHalving(qtransform, max_num_considered_actions, waves),
        interior_rule=improved_policy(qtransform),
        noise=gumbel_noise(gumbel_scale),
        choice=halving_winner(qtransform),
    )
