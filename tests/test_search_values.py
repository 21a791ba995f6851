"""Exact values, mostly for faults that other implementations have shipped."""

import functools
import os
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from toys import KEY, bandit, dense, random_model, root_of, run, summary

from muzero_jax import search
from muzero_jax.search.exponential import exp_below_zero

PUCT = functools.partial(search.muzero_policy, dirichlet_fraction=0.0)


def line(rewards, discounts, values):
    """One action, whose outcome depends on the depth."""

    def recurrent_fn(params, key, action, depth):
        at = [jnp.asarray(x, jnp.float32)[depth] for x in (rewards, discounts, values)]
        logits = jnp.zeros((len(action), 1))
        return mctx.RecurrentFnOutput(
            reward=at[0], discount=at[1], value=at[2], prior_logits=logits
        ), depth + 1

    return recurrent_fn


@pytest.mark.parametrize(
    ("rewards", "discounts", "leaf", "expected"),
    [([1, 2], [-1, -1], 0.5, -0.5), ([0, 1], [1, 0], 100, 1.0)],
    ids=["alternating", "same player twice"],
)
def test_backup_signs(rewards, discounts, leaf, expected):
    latest = search.muzero_search().replace(backup=lambda value, visits, sample: (sample, sample))
    out = run(latest, root_of([0.0]), line(rewards, discounts, [0, leaf]), 2)
    assert summary(out).value[0] == expected


def test_q_includes_the_reward_on_the_edge():
    out = run(
        search.gumbel_muzero_policy,
        root_of([0.0, 0.0]),
        bandit([1, 0], [0, 0.5], 0.9),
        2,
        gumbel_scale=0.0,
    )
    np.testing.assert_allclose(summary(out).qvalues, [[1, 0.45]])
    assert out.action[0] == 0


def test_all_prior_on_an_illegal_action():
    root = root_of([[1000.0, -1000, -1000]] * 2)
    out = run(PUCT, root, bandit([0, 0, 0]), 4, invalid_actions=np.array([[1, 0, 0], [1, 1, 1]]))
    np.testing.assert_allclose(
        jax.nn.softmax(dense(out).children_prior_logits[0, 0]), [0, 0.5, 0.5]
    )
    assert np.isfinite(out.action_weights).all()
    assert out.action[0] in (1, 2)
    assert out.action[1] in (0, 1, 2)


def test_completed_values_with_no_visit_and_a_masked_action():
    completed = search.q_completed_by_mix_value(
        value_scale=1, maxvisit_init=1, rescale_values=False
    )
    probe = search.gumbel_search().replace(
        choice=lambda root: (root.best(root.prior), completed(root))
    )

    def decide(recipe):
        return recipe.decide(
            KEY, recipe.start(KEY, root_of([0.0, 0, 0], 0.3), 4, np.array([[0, 1, 0]]))
        )

    with jax.debug_nans():
        np.testing.assert_allclose(jax.jit(lambda: decide(probe))().action_weights, 0.3)
        np.testing.assert_allclose(
            jax.jit(lambda: decide(search.gumbel_search()))().action_weights, [[0.5, 0, 0.5]]
        )


def test_gumbel_target_scales_with_the_largest_visit_count():
    thirty_and_twenty = search.Search(
        lambda root: -(root.visits + 1) / jnp.array([3.0, 2.0]),
        search.chance,
        search.halving_winner(search.q_completed_by_mix_value(rescale_values=False)),
    )
    out = run(thirty_and_twenty, root_of([0.0, 0.0]), bandit([0.2, 0]), 50)
    np.testing.assert_array_equal(summary(out).visit_counts, [[30, 20]])
    assert out.action_weights[0, 0] == pytest.approx(0.832, abs=1e-3)


@pytest.mark.parametrize("alpha", [0.03, 0.3, 2.0])
def test_dirichlet_noise_falls_on_legal_actions(alpha):
    legal = np.tile(np.arange(9) % 2 == 1, (40_000, 1))
    noise = np.exp(
        jax.jit(search.dirichlet_noise(1.0, alpha))(KEY, np.zeros(legal.shape, np.float32), legal)[
            0
        ]
    )
    np.testing.assert_allclose(noise.sum(-1), 1, atol=1e-5)
    assert noise[~legal].max() < 1e-30
    np.testing.assert_allclose(noise[:, 1::2].mean(0), 0.25, atol=0.008)
    np.testing.assert_allclose(noise[:, 1::2].var(0), 0.25 * 0.75 / (4 * alpha + 1), rtol=0.04)
    reference = np.random.default_rng(0).dirichlet([alpha] * 4, len(legal))[:, 0]
    for edge in (1e-6, 0.01, 0.2, 0.5, 0.9):
        assert np.mean(noise[:, 1] < edge) == pytest.approx(np.mean(reference < edge), abs=0.012)


@pytest.mark.parametrize("engine", ["compact", "mctx"])
def test_statistics_stay_wide_under_bfloat16(engine):
    root = jax.tree.map(lambda x: x.astype(jnp.bfloat16), root_of([0.0, 0.0]))
    model = bandit([1, 1], dtype=jnp.bfloat16)
    out = run(PUCT, root, model, 301, invalid_actions=np.array([[0, 1]]), engine=engine)
    assert summary(out).visit_counts.tolist() == [[301, 0]]
    assert summary(out).value[0] == pytest.approx(301 / 302, abs=1e-5)
    assert (dense(out).node_values.dtype, dense(out).node_visits.dtype) == (np.float32, np.int32)


@pytest.mark.parametrize(
    ("policy", "simulations"),
    [
        (functools.partial(PUCT, temperature=0.0), 1),
        (functools.partial(PUCT, temperature=0.0), 12),
        (
            functools.partial(
                search.gumbel_muzero_policy, gumbel_scale=0.0, max_num_considered_actions=2
            ),
            4,
        ),
        (functools.partial(search.gumbel_muzero_policy, gumbel_scale=0.0), 16),
    ],
)
def test_ties_at_the_root_break_uniformly(policy, simulations):
    invalid = np.tile(~np.isin(np.arange(9), [0, 1, 2, 7]), (4000, 1))
    out = run(
        policy,
        root_of(np.zeros((4000, 9))),
        bandit(np.zeros(9)),
        simulations,
        invalid_actions=invalid,
    )
    np.testing.assert_allclose(
        np.bincount(out.action, minlength=9) / 4000, ~invalid[0] / 4, atol=0.025
    )


def test_chance_outcomes_are_not_limited_by_the_actions():
    def decide(params, key, action, state):
        return mctx.DecisionRecurrentFnOutput(
            chance_logits=jnp.zeros((1, 10)), afterstate_value=jnp.zeros(1)
        ), state

    def draw(params, key, outcome, state):
        zero = jnp.zeros(1)
        return mctx.ChanceRecurrentFnOutput(
            action_logits=jnp.zeros((1, 2)), value=zero, reward=outcome + zero, discount=zero
        ), state

    out = jax.jit(
        lambda: search.stochastic_muzero_policy(
            None, KEY, root_of([0.0, 0.0]), decide, draw, 201, np.array([[0, 1]])
        )
    )()
    assert (
        out.search_tree.to_mctx(chance_edges=True).children_visits[0, 1].tolist()
        == [0, 0] + [20] * 10
    )
    assert summary(out).qvalues[0, 0] == pytest.approx(4.5 * 200 / 201, abs=1e-4)


@pytest.mark.parametrize("engine", ["compact", "mctx"])
def test_a_non_finite_output_marks_its_own_root_only(engine):
    params, root, model = random_model(7, 4)
    row = jnp.arange(7)

    def broken(params, key, action, state):
        out, state = model(params, key, action, state)
        logits = jnp.where(
            (row == 3)[:, None], out.prior_logits.at[:, 2].set(jnp.nan), out.prior_logits
        )
        return out.replace(
            value=jnp.where(row == 1, jnp.nan, out.value),
            reward=jnp.where(row == 2, jnp.inf, out.reward),
            prior_logits=jnp.where((row == 4)[:, None], jnp.inf, logits),
        ), state

    root = root.replace(
        prior_logits=root.prior_logits.at[5, 1].set(jnp.nan), value=root.value.at[6].set(jnp.nan)
    )
    out = run(search.gumbel_muzero_policy, root, broken, 16, params, engine=engine)
    assert (out.action == -1).tolist() == (~out.search_tree.finite).tolist() == [False] + [True] * 6
    assert np.isnan(out.action_weights).all(-1).tolist() == [False] + [True] * 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_simulations": 0}, "num_simulations must be at least 1"),
        ({"num_simulations": 2.5}, "must be a Python int"),
        ({"max_depth": 0}, "max_depth must be at least 1"),
        ({"max_depth": 0, "engine": "mctx"}, "max_depth must be at least 1"),
        ({"max_num_considered_actions": 0}, "at least 1 action"),
        ({"invalid_actions": np.zeros(2)}, r"invalid_actions must have shape \(1, 2\)"),
        (
            {"root": root_of([0.0, 0]).replace(value=jnp.zeros((1, 1)))},
            "root.value must have shape",
        ),
        ({"root": root_of([0.0, 0], embedding=jnp.zeros(3))}, "must lead with the batch size"),
        ({"recurrent_fn": bandit([0, 0, 0])}, "prior_logits must have shape"),
        (
            {"recurrent_fn": lambda *a: (bandit([0, 0])(*a)[0], jnp.zeros((1, 2)))},
            "must return an embedding shaped",
        ),
        ({"engine": "fast"}, "engine must be"),
        ({"engine": "mctx", "waves": True}, "no waves"),
    ],
)
def test_bad_input_is_refused(change, message):
    arguments = {
        "root": root_of([0.0, 0]),
        "recurrent_fn": bandit([0, 0]),
        "num_simulations": 2,
    } | change
    with pytest.raises((ValueError, TypeError), match=message):
        jax.eval_shape(lambda: search.gumbel_muzero_policy(None, KEY, **arguments))


def test_equal_values_leave_the_prior_as_gumbels_target():
    logits = np.random.default_rng(0).normal(size=(64, 5)).astype(np.float32)
    root = root_of(logits, value=0.3)
    output = run(search.gumbel_search(), root, bandit([0.0] * 5, values=0.3, discount=1.0), 4)
    np.testing.assert_allclose(output.action_weights, jax.nn.softmax(logits), atol=1e-6)


def test_without_a_mask_halving_needs_few_slots_even_for_the_bushiest_tree():
    root, model = root_of([0.0] * 30), bandit([0.0] * 30)
    free, masked = (
        run(search.gumbel_search(), root, model, 32, invalid_actions=mask)
        for mask in (None, np.zeros((1, 30), bool))
    )
    assert [output.search_tree.layout.slots for output in (free, masked)] == [5, 30]
    visits = dense(free).children_visits
    assert np.sum(visits[0, 1:] > 0, axis=-1).max() == 3
    np.testing.assert_array_equal(visits, dense(masked).children_visits)


def outside_kernels(text):
    """The lines of a compiled program that XLA's runtime dispatches one by one."""
    bodies = dict(re.findall(r"^(ENTRY|%\S+) .*\n((?:  .*\n)+)", text, re.MULTILINE))
    lines = bodies["ENTRY"].splitlines()
    for line in lines:
        if "xla_cpu_small_call" not in line:
            for called in re.findall(r"(?:body|to_apply)=(%[\w.-]+)", line):
                lines += bodies[called].splitlines()
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("recipe", "batch"),
    [
        (search.muzero_search(), 1),
        (search.muzero_search(), 3),
        (search.gumbel_search(waves=True), 1),
        (search.gumbel_search(waves=True), 3),
        (search.muzero_search().replace(leaves=4), 1),
    ],
)
def test_the_tree_is_walked_in_kernels_and_never_copied(recipe, batch):
    params, root, model = random_model(batch, 362)
    compiled = (
        jax.jit(lambda root: recipe(params, KEY, root, model, 32).action).lower(root).compile()
    )
    text = compiled.as_text()
    dispatched = outside_kernels(text)
    assert " conditional(" in text
    assert " conditional(" not in dispatched
    assert batch == 1 or not re.search(r"%jit_step\S* = .* call\(", dispatched)
    in_loops = text[: text.index("\nENTRY")]
    tree = jax.eval_shape(lambda: recipe(params, KEY, root, model, 32).search_tree)
    for array in (tree.nodes, tree.slots, tree.logits, tree.embeddings):
        assert not re.findall(rf"\[{','.join(map(str, array.shape))}\]\S* copy\(", in_loops)


def test_no_constant_is_made_again_for_each_tree():
    params, root, model = random_model(3, 30)
    searched = jax.jit(lambda root: search.muzero_policy(params, KEY, root, model, 32).action)
    bodies = searched.lower(root).compile().as_text().split("\n\n")
    over_trees = [body for body in bodies if re.search(r"%jit_step\S* = .* call\(", body)]
    assert len(over_trees) == 2  # the descent and the backup
    assert not re.findall(r"%\S*broadcast\S* = ", "".join(over_trees))


def test_large_trees_keep_their_kernels_on_several_cores():
    # XLA decides this after the compiled program's text is fixed, and says so only in its log.
    script = """
import jax
from muzero_jax import search
from muzero_jax.bench.workloads import toy_model
key = jax.random.key(0)
puct = search.muzero_search(dirichlet_fraction=0)
for actions, recipe in ((18, search.gumbel_search()), (18, puct.replace(leaves=2)), (40, puct)):
    params, root, model = toy_model(1024, actions)
    jax.jit(lambda root: recipe(params, key, root, model, 32).action).lower(root).compile()
"""
    logging = {"TF_CPP_VMODULE": "thunk_emitter=3", "TF_CPP_MIN_LOG_LEVEL": "0"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | logging, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    reasons = re.findall(r"as a call thunk: (.*)", done.stderr)
    # `jax.random` has loops of its own, which add large arrays.
    assert not [reason for reason in reasons if "kernel broadcast_add_fusion" not in reason]


def test_the_kernels_exponential():
    x = -np.geomspace(1e-6, 80, 4000, dtype=np.float32)
    found, exact = jax.jit(exp_below_zero)(x), np.exp(x.astype(np.float64))
    np.testing.assert_allclose(found, exact, rtol=0, atol=2e-7)
    np.testing.assert_allclose(found, exact, rtol=1e-5)
    edges = jnp.array([0, -100, -3e38, -jnp.inf, jnp.nan])
    np.testing.assert_array_equal(jax.jit(exp_below_zero)(edges), [1, 0, 0, 0, np.nan])
