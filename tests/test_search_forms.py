"""The forms for accelerators grow the trees that the serial form does."""

import functools

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from toys import KEY, assert_same_search, bandit, dense, random_model, root_of, run, some_invalid

from muzero_jax import search
from muzero_jax.search import forms, sweep


def assert_forms_agree(recipe, others, params, root, model, simulations, **options):
    serial = run(recipe.replace(form="serial"), root, model, simulations, params, **options)
    for form in others:
        other = run(recipe.replace(form=form), root, model, simulations, params, **options)
        assert_same_search(serial, other.replace(search_tree=dense(other)))
        np.testing.assert_allclose(
            other.search_tree.q_bounds, serial.search_tree.q_bounds, atol=1e-5
        )
    return dense(serial)


@pytest.mark.parametrize(
    "recipe",
    [
        search.gumbel_search(),
        search.gumbel_search(waves=True),
        search.muzero_search().replace(leaves=3),
    ],
)
def test_every_form_equals_the_serial_one(recipe):
    others, invalid = ("batched", "sweep", "one_hot"), some_invalid(5, 9)
    assert_forms_agree(recipe, others, *random_model(5, 9), 25, invalid_actions=invalid)


def test_a_sweep_follows_a_path_through_every_node():
    model = bandit([0.3], values=0.5, discount=-0.9)
    tree = assert_forms_agree(search.muzero_search(), ["sweep"], None, root_of([0.0]), model, 37)
    np.testing.assert_array_equal(tree.parents[0], np.arange(-1, 37))


def test_a_sweep_that_sets_crowded_nodes_apart(monkeypatch):
    monkeypatch.setattr(sweep, "_MANY_SLOTS", 0)
    params, root, model = random_model(5, 30)
    recipe, invalid = search.muzero_search(pb_c_init=9.0), some_invalid(5, 30)
    tree = assert_forms_agree(recipe, ["sweep"], params, root, model, 60, invalid_actions=invalid)
    assert np.sum(tree.children_visits[:, 1:] > 0, axis=-1).max() > 8


def test_a_sweep_with_a_depth_limit_and_a_rule_and_backup_of_ones_own():
    def rule(node):
        return node.q + node.prior * (1 + node.depth) / (1 + node.visits)

    def best(value, visits, sample):
        return jnp.maximum(value, sample), sample

    recipe = search.Search(rule, rule, backup=best, max_depth=3)
    tree = assert_forms_agree(recipe, ["sweep"], *random_model(4, 3), 30)
    assert (tree.node_visits == 0).any()


def test_a_sweep_reuses_trees_and_stops_at_terminal_nodes_under_shard_map_in_64_bit_mode():
    params, root, learned = random_model(4, 4)

    def rules(params, key, action, state):
        output, state = learned(params, key, action, state)
        legal, terminal = output.prior_logits > -1, output.value > 0.4
        return search.RulesOutput(**output, legal=legal, terminal=terminal), state

    def two_moves(form, root):
        recipe = search.muzero_search().replace(form=form)
        tree = recipe.grow(params, KEY, recipe.start(KEY, root, 30), rules, 15)
        tree = recipe.advance(KEY, tree, recipe.decide(KEY, tree).action, root)
        return recipe.decide(KEY, recipe.grow(params, KEY, tree, rules, 15))

    rows = jax.sharding.PartitionSpec("rows")
    mesh = jax.sharding.Mesh(np.array(jax.devices()), "rows")
    with jax.enable_x64(True):
        serial, swept = (
            jax.jit(
                jax.shard_map(
                    functools.partial(two_moves, form), mesh=mesh, in_specs=rows, out_specs=rows
                )
            )(root)
            for form in ("serial", "sweep")
        )
        assert_same_search(serial, swept.replace(search_tree=dense(swept)))
        assert np.max(serial.search_tree.size) > 16


def test_a_sweep_reports_a_rule_that_gives_nan_below_the_root():
    recipe = search.muzero_search().replace(form="sweep", interior_rule=lambda x: x.q * jnp.nan)
    assert run(recipe, root_of([0.0, 0.0]), bandit([0.0, 1.0]), 6).action[0] == -1


def test_a_gpu_sweeps_all_but_the_largest_batches(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert [forms.default_form(slots) for slots in (2**20, 2**30)] == ["sweep", "batched"]


def equations_of(recipe):
    def walk(jaxpr):
        for equation in jaxpr.eqns:
            yield equation
            for inner in jax.extend.core.jaxprs_in_params(equation.params):
                yield from walk(inner)

    params, root, model = random_model(4, 30)
    return list(walk(jax.make_jaxpr(lambda: recipe(params, KEY, root, model, 32))().jaxpr))


def test_a_sweep_has_no_open_loop_and_no_branch():
    equations = equations_of(search.gumbel_search().replace(form="sweep"))
    assert not {"while", "cond"} & {equation.primitive.name for equation in equations}


def test_waves_in_the_one_hot_form_have_no_open_loop_and_index_only_the_models_rows():
    equations = equations_of(search.gumbel_search(waves=True).replace(form="one_hot"))
    assert "while" not in {equation.primitive.name for equation in equations}
    scattered = {e.invars[0].aval.shape[1:] for e in equations if e.primitive.name == "scatter"}
    assert {shape for shape in scattered if shape[:1] == (33,)} == {(33, 30), (33, 32)}
