import functools
import importlib
import json
import subprocess
import sys
from pathlib import Path

import jax
import jax.extend
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec
from toys import KEY, assert_same_search, dense, random_model, run, some_invalid, summary

from muzero_jax import search

MIX = mctx.qtransform_completed_by_mix_value
SIBLINGS = mctx.qtransform_by_parent_and_siblings
BOUNDS = functools.partial(mctx.qtransform_by_min_max, min_value=-1.5, max_value=1.5)
RAW = functools.partial(
    functools.partial(MIX, value_scale=9), value_scale=0.3, use_mixed_value=False
)
QUIET = {"dirichlet_fraction": 0.0}


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("muzero_policy", (6, 2, 40), QUIET | {"temperature": np.arange(6.0)[:, None]}),
        ("muzero_policy", (6, 40, 30), QUIET | {"qtransform": BOUNDS, "pb_c_init": 6.0}),
        ("muzero_policy", (6, 5, 40), QUIET | {"qtransform": MIX, "max_depth": 3}),
        ("muzero_policy", (1, 20, 120), QUIET | {"pb_c_init": 4.0, "pb_c_base": 50}),
        ("muzero_policy", (9, 2, 1), QUIET),
        ("gumbel_muzero_policy", (9, 2, 6), {"max_num_considered_actions": 1}),
        ("gumbel_muzero_policy", (37, 3, 40), {}),
        ("gumbel_muzero_policy", (6, 30, 5), {"qtransform": SIBLINGS}),
        ("gumbel_muzero_policy", (6, 30, 90), {"qtransform": RAW, "max_num_considered_actions": 4}),
        ("gumbel_muzero_policy", (6, 9, 30), {"qtransform": BOUNDS, "max_depth": 2}),
        ("gumbel_muzero_policy", (2, 2048, 24), {"gumbel_scale": 0.0}),
        ("gumbel_muzero_policy", (2, 4672, 24), {"max_num_considered_actions": 1}),
    ],
)
def test_same_tree_as_mctx(name, shape, options):
    batch, actions, simulations = shape
    params, root, model = random_model(batch, actions)
    options = options | {"invalid_actions": some_invalid(batch, actions), "params": params}
    ours = run(getattr(search, name), root, model, simulations, **options)
    theirs = run(getattr(mctx, name), root, model, simulations, **options)
    assert_same_search(ours, theirs)
    np.testing.assert_array_equal(ours.action, theirs.action)
    if name == "gumbel_muzero_policy":
        np.testing.assert_allclose(
            dense(ours).extra_data.root_gumbel, theirs.search_tree.extra_data.root_gumbel, atol=1e-6
        )


def test_any_embedding_the_models_key_and_a_root_with_no_legal_action():
    params, root, model = random_model(4, 6)

    def noisy_model(params, key, action, embedding):
        output, state = model(params, key, action, embedding["state"])
        output = output.replace(value=output.value + jax.random.normal(key, action.shape))
        return output, {
            "state": state,
            "path": (embedding["path"][0] + action.astype(jnp.int8), None),
        }

    root = root.replace(embedding={"state": root.embedding, "path": (jnp.zeros(4, jnp.int8), None)})
    invalid = some_invalid(4, 6).astype(np.float32)
    invalid[0] = 1
    ours, theirs = (
        run(module.gumbel_muzero_policy, root, noisy_model, 20, params, invalid_actions=invalid)
        for module in (search, mctx)
    )
    # The stuck root's target means nothing on either side.
    assert_same_search(
        ours.replace(action_weights=ours.action_weights[1:]),
        theirs.replace(action_weights=theirs.action_weights[1:]),
    )
    np.testing.assert_array_equal(ours.search_tree.embeddings["path"][0][:, 0], 0)
    np.testing.assert_array_equal(
        dense(ours).embeddings["path"][0], theirs.search_tree.embeddings["path"][0]
    )
    np.testing.assert_array_equal(ours.search_tree.parents, theirs.search_tree.parents)


@pytest.mark.parametrize("qtransform", [SIBLINGS, MIX])
def test_stochastic_policy(qtransform):
    params, root, model = random_model(5, 7)

    def decide(params, key, action, state):
        output, state = model(params, key, action, state)
        return mctx.DecisionRecurrentFnOutput(
            chance_logits=state[:, :3], afterstate_value=output.value
        ), (state,)

    def draw(params, key, outcome, afterstate):
        out, state = model(params, key, outcome, -afterstate[0])
        return mctx.ChanceRecurrentFnOutput(
            action_logits=out.prior_logits / 4,
            value=out.value,
            reward=out.reward,
            discount=-0.9 * out.discount,
        ), state

    options = QUIET | {"invalid_actions": some_invalid(5, 7), "qtransform": qtransform}
    ours, theirs = (
        jax.jit(
            lambda m=m: m.stochastic_muzero_policy(params, KEY, root, decide, draw, 60, **options)
        )()
        for m in (search, mctx)
    )
    assert_same_search(ours, theirs)


def test_both_engines_draw_the_same_noise_and_another_qtransform_goes_to_mctx():
    params, root, model = random_model(4, 6)
    options = {"params": params, "invalid_actions": some_invalid(4, 6)}
    ours = run(search.muzero_policy, root, model, 20, **options)
    for change in ({"engine": "mctx"}, {"qtransform": lambda tree, node: SIBLINGS(tree, node)}):
        theirs = run(search.muzero_policy, root, model, 20, **options, **change)
        assert isinstance(theirs.search_tree, mctx.Tree)
        assert type(theirs.search_tree.to_mctx()) is mctx.Tree
        assert_same_search(ours, theirs)


def test_selection_functions_written_for_mctx_run_unchanged():
    params, root, model = random_model(2, 3)

    def least_visited(key, tree, node, depth=0):
        return jnp.argmin(tree.children_visits[node]).astype(jnp.int32)

    tree = search.search(
        params, KEY, root=root, recurrent_fn=model, num_simulations=9,
        root_action_selection_fn=least_visited, interior_action_selection_fn=least_visited,
    )  # fmt: skip
    np.testing.assert_array_equal(summary(tree).visit_counts, 3)


def test_every_name_of_mctx_is_there():
    assert set(mctx.__all__) <= set(search.__all__)


def test_under_vmap_scan_shard_map_and_grad():
    params, root, model = random_model(4, 5)

    def visits(root, c_init=1.25, params=params):
        out = search.muzero_policy(params, KEY, root, model, 12, pb_c_init=c_init, **QUIET)
        return out.search_tree.summary().visit_counts

    expected = jax.jit(visits)(root)
    pairs = jax.tree.map(lambda x: x.reshape(2, 2, *x.shape[1:]), root)
    mapped = jax.jit(jax.vmap(visits))(pairs, jnp.full(2, 1.25))
    scanned = jax.jit(lambda: jax.lax.map(visits, pairs))()
    mesh, spec = Mesh(np.array(jax.devices()), ("data",)), PartitionSpec("data")
    sharded = jax.jit(jax.shard_map(visits, mesh=mesh, in_specs=spec, out_specs=spec))(root)
    for found in (mapped, scanned, sharded):
        np.testing.assert_array_equal(np.reshape(found, expected.shape), expected)

    def loss(scale):
        return scale * visits(root, params=jax.tree.map(lambda x: x * scale, params)).sum()

    assert jax.jit(jax.grad(loss))(1.0) == 4 * 12


@pytest.mark.parametrize(
    ("name", "options"), [("muzero_policy", QUIET), ("gumbel_muzero_policy", {})]
)
def test_in_64_bit_mode(name, options):
    with jax.enable_x64():
        params, root, model = random_model(3, 24)
        assert root.value.dtype == jnp.float64
        ours, theirs = (
            run(getattr(m, name), root, model, 20, params, **options) for m in (search, mctx)
        )
        assert ours.action.dtype == jnp.int32
        assert_same_search(ours, theirs)


def test_search_imports_no_heavy_library():
    code = "import sys, muzero_jax.search; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mctx" in loaded
    assert not {"envpool", "pgx", "flax", "orbax"} & set(loaded)


@pytest.fixture
def mctx_suite(monkeypatch):
    """Imports one of mctx's own test modules, with our policies in place of its own."""

    def densified(policy):
        def call(*arguments, **options):
            output = jax.jit(lambda: policy(*arguments, **options))()
            return output.replace(search_tree=jax.jit(lambda t: t.to_mctx())(output.search_tree))

        return call

    for name in ("muzero_policy", "gumbel_muzero_policy", "stochastic_muzero_policy"):
        monkeypatch.setattr(mctx, name, densified(getattr(search, name)))
    before = jax.config.jax_threefry_partitionable
    jax.config.update("jax_threefry_partitionable", False)  # as those modules do on import
    yield lambda name: importlib.import_module(f"mctx._src.tests.{name}")
    jax.config.update("jax_threefry_partitionable", before)


@pytest.mark.parametrize(
    "name",
    [
        "muzero_policy",
        "gumbel_muzero_policy",
        "gumbel_muzero_policy_without_invalid_actions",
        "stochastic_muzero_policy",
    ],
)
def test_mctx_policy_tests(mctx_suite, name):
    getattr(mctx_suite("policies_test").PoliciesTest(), f"test_{name}")()


@pytest.mark.parametrize(
    "name", ["muzero", "muzero_qtransform", "gumbel_muzero", "gumbel_muzero_reward"]
)
def test_mctx_recorded_trees(mctx_suite, monkeypatch, name):
    module = mctx_suite("tree_test")
    recorded = json.loads(
        (Path(module.__file__).parent / "test_data" / f"{name}_tree.json").read_text()
    )
    # Reading a tree number by number is far quicker from NumPy.
    convert = module.tree_to_pytree
    monkeypatch.setattr(module, "tree_to_pytree", lambda tree: convert(jax.device_get(tree)))
    reproduced = module.TreeTest()._reproduce_tree(recorded)
    assert jax.tree.structure(reproduced) == jax.tree.structure(recorded["tree"])
    np.testing.assert_allclose(
        jax.tree.leaves(reproduced), jax.tree.leaves(recorded["tree"]), atol=1e-3
    )
