"""Two searches that the library does not have, built from its parts."""

import jax
import jax.numpy as jnp

from muzero_jax import search


@search.compact
def uct(node):
    """Kocsis and Szepesvari (2006). The prior only orders the first visits."""
    bonus = jnp.sqrt(jnp.log(node.total_visits) / jnp.maximum(node.visits, 1))
    return jnp.where(node.visits > 0, node.q + bonus, 1e3)


UCT = search.Search(root_rule=uct, interior_rule=uct)


def regularised_policy(node, c=1.25):
    """Grill et al. (2020): the policy that maximises Q less a multiple of KL(prior, policy)."""
    q = jnp.where(node.legal, search.q_by_parent_and_siblings()(node), -jnp.inf)
    weight = c * jnp.sqrt(node.total_visits) / (jnp.sum(node.legal) + node.total_visits - 1)

    def policy(level):
        return weight * node.prior / jnp.maximum(level - q, 1e-12)

    def bisect(_, bounds):
        middle = (bounds[0] + bounds[1]) / 2
        too_low = jnp.sum(policy(middle)) > 1
        return jnp.where(too_low, middle, bounds[0]), jnp.where(too_low, bounds[1], middle)

    bounds = jnp.max(q + weight * node.prior), jnp.max(q) + weight
    weights = policy(jax.lax.fori_loop(0, 12, bisect, bounds)[1])
    return weights / jnp.sum(weights)


def sample_regularised(node):
    """Not compact: a sample may fall on any action."""
    return jnp.log(regularised_policy(node)) + jax.random.gumbel(node.key, node.q.shape)


def choose_regularised(root):
    policy = regularised_policy(root)
    return root.best(policy), policy


REGULARISED = search.Search(
    root_rule=sample_regularised,
    interior_rule=sample_regularised,
    choice=choose_regularised,
    noise=search.dirichlet_noise(),
)
