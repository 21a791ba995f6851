"""Small models for the search's tests."""

import functools

import jax
import jax.numpy as jnp
import mctx
import numpy as np

from muzero_jax.bench.workloads import toy_model

KEY = jax.random.key(3)
_to_mctx = jax.jit(lambda tree: tree.to_mctx())
_summary = jax.jit(lambda tree: tree.summary())


def random_model(batch, actions):
    """The benchmark's model, with numbers from NumPy: JAX's would be compiled for each shape."""
    generator = np.random.default_rng(0)

    def draw(*shape):
        return generator.standard_normal(shape)

    params = {
        "state": draw(32, 32) / 6,
        "action": draw(actions, 32),
        "policy": draw(32, actions) * 0.37,
        "scalars": draw(32, 2) / 6,
    }
    state = np.tanh(draw(batch, 32))
    root = mctx.RootFnOutput(
        prior_logits=state @ params["policy"],
        value=np.tanh(state @ params["scalars"])[:, 0],
        embedding=state,
    )
    return *jax.device_put((params, root)), toy_recurrent_fn()


@functools.cache
def toy_recurrent_fn():
    found = []
    jax.eval_shape(lambda: found.append(toy_model(1, 2)[2]))
    return found[0]


def root_of(logits, value=0.0, embedding=None):
    logits = jnp.atleast_2d(jnp.asarray(logits, jnp.float32))
    embedding = jnp.zeros(len(logits), jnp.int32) if embedding is None else embedding
    return mctx.RootFnOutput(
        prior_logits=logits, value=jnp.full(len(logits), value, jnp.float32), embedding=embedding
    )


def bandit(rewards, values=0.0, discount=0.0, dtype=jnp.float32):
    """Each action has its own reward and child value, at any depth."""
    rewards = jnp.asarray(rewards, dtype)
    values = jnp.broadcast_to(jnp.asarray(values, dtype), rewards.shape)

    def recurrent_fn(params, key, action, embedding):
        return mctx.RecurrentFnOutput(
            reward=rewards[action],
            discount=jnp.full(action.shape, discount, dtype),
            prior_logits=jnp.zeros((len(action), len(rewards)), dtype),
            value=values[action],
        ), embedding

    return recurrent_fn


def run(policy, root, recurrent_fn, simulations, params=None, key=KEY, **options):
    return jax.jit(lambda *inputs: policy(*inputs, recurrent_fn, simulations, **options))(
        params, key, root
    )


def some_invalid(batch, actions):
    """A mask whose rows range from all actions legal to one."""
    generator = np.random.default_rng(0)
    legal = np.linspace(actions, 1, batch).round()[:, None]
    return generator.permuted(np.arange(actions)[None] >= legal, axis=1)


def dense(output):
    return jax.device_get(_to_mctx(output.search_tree))


def summary(output_or_tree):
    tree = getattr(output_or_tree, "search_tree", output_or_tree)
    return jax.device_get(_summary(tree))


def assert_same_search(ours, theirs):
    mine, expected = dense(ours), theirs.search_tree
    for name in (
        "parents",
        "action_from_parent",
        "node_visits",
        "children_index",
        "children_visits",
    ):
        np.testing.assert_array_equal(getattr(mine, name), getattr(expected, name), name)
    for name in (
        "node_values",
        "raw_values",
        "children_values",
        "children_rewards",
        "children_discounts",
    ):
        np.testing.assert_allclose(
            getattr(mine, name), getattr(expected, name), atol=2e-5, err_msg=name
        )
    np.testing.assert_allclose(ours.action_weights, theirs.action_weights, atol=2e-4)
    for name, values in summary(ours).items():
        np.testing.assert_allclose(values, summary(theirs)[name], atol=2e-5, err_msg=name)


def assert_consistent(tree):
    """In a dense tree whose leaves were each evaluated once, counts and means add up."""
    used = tree.node_visits > 0
    visits = tree.children_visits
    np.testing.assert_array_equal(tree.node_visits[used], (1 + visits.sum(-1))[used])
    q = tree.children_rewards + tree.children_discounts * tree.children_values
    totals = tree.raw_values + (visits * q).sum(-1)
    np.testing.assert_allclose(
        tree.node_values[used], totals[used] / tree.node_visits[used], atol=1e-4
    )
