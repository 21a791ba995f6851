"""Custom rules, waves, virtual loss, reuse, and known rules."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from toys import (
    KEY,
    assert_consistent,
    assert_same_search,
    bandit,
    dense,
    random_model,
    root_of,
    run,
    some_invalid,
    summary,
)

from muzero_jax import search
from muzero_jax.search.halving import rounds


def on_mctx(score, params, root, model, simulations):
    """The oracle: the same rule as a function of mctx's dense tree."""

    def select(key, tree, node, depth=0):
        return jnp.argmax(score(tree, node)).astype(jnp.int32)

    return jax.jit(
        lambda: mctx.search(
            params, KEY, root=root, recurrent_fn=model, num_simulations=simulations,
            root_action_selection_fn=select, interior_action_selection_fn=select,
        )
    )()  # fmt: skip


@pytest.mark.parametrize(
    "odd", [lambda p: -p, lambda p: -p + 0 * jnp.sort(p)], ids=["plain", "sorts"]
)
def test_a_rule_sees_every_action_unless_it_says_otherwise(odd):
    params, root, model = random_model(4, 12)

    def rule(node):  # it prefers low priors, which the compact view would never show it
        return node.q + odd(node.prior) - 0.3 * node.visits

    def dense_rule(tree, node):
        return (
            tree.qvalues(node)
            - jax.nn.softmax(tree.children_prior_logits[node])
            - 0.3 * tree.children_visits[node]
        )

    ours = run(search.Search(rule, rule), root, model, 9 + 21, params)
    np.testing.assert_array_equal(
        dense(ours).children_index, on_mctx(dense_rule, params, root, model, 30).children_index
    )


def test_compact_and_full_views_agree():
    params, root, model = random_model(4, 70)
    transform = search.q_completed_by_mix_value()
    short = run(search.gumbel_search(transform), root, model, 60, params)
    full = run(search.gumbel_search(lambda node: transform(node)), root, model, 60, params)
    assert short.search_tree.slots.shape[-1] < full.search_tree.slots.shape[-1] == 70
    assert_same_search(short, full.replace(search_tree=dense(full)))


def test_a_rule_can_read_the_whole_tree():
    params, root, model = random_model(3, 4)

    def rule(node):
        return node.q + jnp.max(jnp.abs(node.tree.value)) * node.prior / (1 + node.visits)

    def dense_rule(tree, node):
        prior = jax.nn.softmax(tree.children_prior_logits[node])
        return tree.qvalues(node) + jnp.max(jnp.abs(tree.node_values)) * prior / (
            1 + tree.children_visits[node]
        )

    ours = run(search.Search(rule, rule), root, model, 30, params)
    np.testing.assert_array_equal(
        dense(ours).children_index, on_mctx(dense_rule, params, root, model, 30).children_index
    )


def test_a_rule_can_sample():
    def rule(node):
        return node.logits + jax.random.gumbel(node.key, node.logits.shape)

    prior = np.array([0.6, 0.3, 0.1])
    out = run(search.Search(rule, rule), root_of(np.log([prior] * 40)), bandit([0, 0, 0]), 100)
    counts = summary(out).visit_counts
    np.testing.assert_allclose(counts.mean(0) / 100, prior, atol=0.03)
    assert len(np.unique(counts, axis=0)) > 20


def test_a_rule_that_gives_nan_or_the_wrong_shape_shows():
    out = run(
        search.Search(search.chance, lambda node: node.q / node.visits),
        root_of([0.0, 0]),
        bandit([0, 0]),
        4,
    )
    assert out.action[0] == -1
    with pytest.raises(ValueError, match="one score per child"):
        run(
            search.Search(lambda node: node.value, search.chance),
            root_of([0.0, 0]),
            bandit([0, 0]),
            4,
        )


def test_tree_wide_min_max_against_a_plain_implementation():
    generator = np.random.default_rng(1)
    following = generator.integers(0, 200, (200, 3))
    logits, value, reward = (
        generator.normal(size=s).astype(np.float32) for s in ((200, 3), 200, 200)
    )
    prior = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)

    def new(state):
        return {"state": state, "visits": 1, "value": value[state], "children": {}}

    def q(child):
        return reward[child["state"]] + 0.9 * child["value"]

    seen = []

    def simulate(node):
        low, high = (min(seen), max(seen)) if len(set(seen)) > 1 else (0, 1)
        weight = node["visits"] ** 0.5 * (1.25 + np.log((node["visits"] + 19653) / 19652))
        scores = weight * prior[node["state"]]
        for action, child in node["children"].items():
            scores[action] = scores[action] / (1 + child["visits"]) + (q(child) - low) / (
                high - low
            )
        action = scores.argmax()
        if action in node["children"]:
            below = simulate(node["children"][action])
        else:
            node["children"][action] = new(following[node["state"], action])
            below = node["children"][action]["value"]
        child = node["children"][action]
        seen.append(q(child))
        sample = reward[child["state"]] + 0.9 * below
        node["value"] = (node["value"] * node["visits"] + sample) / (node["visits"] + 1)
        node["visits"] += 1
        return sample

    def model(params, key, action, state):
        state = jnp.asarray(following, jnp.int32)[state, action]
        at = [jnp.asarray(x)[state] for x in (reward, logits, value)]
        return mctx.RecurrentFnOutput(
            reward=at[0], discount=jnp.full(len(state), 0.9), prior_logits=at[1], value=at[2]
        ), state

    root = mctx.RootFnOutput(prior_logits=logits[:5], value=value[:5], embedding=jnp.arange(5))
    found = summary(
        run(
            search.muzero_policy,
            root,
            model,
            60,
            qtransform=search.q_by_tree_min_max(),
            dirichlet_fraction=0.0,
        )
    )
    for state in range(5):
        seen.clear()
        top = new(state)
        for _ in range(60):
            simulate(top)
        assert found.visit_counts[state].tolist() == [
            top["children"].get(a, {"visits": 0})["visits"] for a in range(3)
        ]
        assert found.value[state] == pytest.approx(top["value"], abs=1e-4)


def counting(model, calls):
    def recurrent_fn(params, key, action, embedding):
        jax.debug.callback(lambda action: calls.append(len(action)), action, ordered=True)
        return model(params, key, action, embedding)

    return recurrent_fn


def test_waves_halve_by_the_papers_schedule_in_four_calls():
    assert rounds(16, 32) == (16, 8, 4, 4)
    calls = []
    legal = np.array([20, 8, 5, 2, 1])
    invalid = np.arange(20)[None] >= legal[:, None]
    rewards = np.linspace(1, 0, 20)
    root = root_of(np.tile(-1e-3 * np.arange(20), (5, 1)))
    out = run(
        search.gumbel_muzero_policy,
        root,
        counting(bandit(rewards), calls),
        32,
        invalid_actions=invalid,
        waves=True,
        gumbel_scale=0.0,
    )
    counts = summary(out).visit_counts
    assert calls == [5 * 16, 5 * 8, 5 * 4, 5 * 4]
    assert counts[0].tolist() == [4] * 4 + [2] * 4 + [1] * 8 + [0] * 4
    assert counts[1, :8].tolist() == [4] * 4 + [2] * 4
    assert counts[2, :5].tolist() == [4, 4, 4, 4, 2]
    assert counts[3, :2].tolist() == [9, 9]
    assert counts[4, 0] == 17
    assert not counts[invalid].any()
    assert out.action.tolist() == [0] * 5
    assert_consistent(dense(out))


def test_waves_equal_one_at_a_time_when_no_halving_is_needed():
    params, root, model = random_model(6, 2)
    waves, plain = (
        run(search.gumbel_search(waves=w), root, model, 20, params) for w in (True, False)
    )
    np.testing.assert_allclose(summary(waves).qvalues, summary(plain).qvalues, atol=1e-5)
    np.testing.assert_array_equal(waves.action, plain.action)


def test_virtual_loss_fills_each_call_with_different_leaves():
    params, root, model = random_model(1, 18)
    calls = []
    out = run(search.muzero_search().replace(leaves=8), root, counting(model, calls), 60, params)
    tree = dense(out)
    assert set(calls) == {8}
    assert len(calls) <= 9
    assert tree.node_visits[0, 0] == 61
    assert (tree.node_visits > 0).all()
    assert_consistent(tree)


def test_virtual_loss_still_finds_the_best_action():
    out = run(
        search.muzero_search(temperature=0.0).replace(leaves=4),
        root_of(np.zeros((8, 6))),
        bandit([0, 0, 0, 1, 0, 0]),
        64,
    )
    assert out.action.tolist() == [3] * 8


def test_more_leaves_than_actions_give_no_false_visits():
    recipe = search.muzero_search(temperature=0.0).replace(leaves=16)
    out = run(recipe, root_of(np.zeros((12, 2))), bandit([0, 1]), 32)
    assert out.action.tolist() == [1] * 12
    assert (dense(out).node_visits > 0).all()
    assert_consistent(dense(out))


def test_growing_in_parts_equals_one_search_and_compiles_once():
    params, root, model = random_model(3, 30)
    recipe = search.muzero_search(dirichlet_fraction=0.0)
    traces = []

    @jax.jit
    def grow(tree, count):
        traces.append(count)
        return recipe.grow(params, KEY, tree, model, count)

    tree = jax.jit(lambda: recipe.start(KEY, root, 24))()
    for count in (5, 12, 100):  # the last runs out of room
        tree = grow(tree, count)
    whole = run(recipe, root, model, 24, params)
    assert len(traces) == 1
    assert tree.room.tolist() == [0] * 3
    assert_same_search(jax.jit(recipe.decide)(KEY, tree), whole.replace(search_tree=dense(whole)))


@pytest.mark.parametrize(
    "recipe", [search.muzero_search(), search.gumbel_search(max_num_considered_actions=4)]
)
def test_advancing_keeps_the_subtree(recipe):
    params, root, model = random_model(4, 5)
    grow = jax.jit(lambda tree: recipe.grow(params, KEY, tree, model, 24))
    to_mctx = jax.jit(lambda tree: tree.to_mctx())
    tree = grow(jax.jit(lambda: recipe.start(KEY, root, 48))())
    before = jax.device_get(to_mctx(tree))
    rows = np.arange(4)
    moves = before.children_visits[:, 0].argmax(-1)
    moves[3] = before.children_visits[3, 0].argmin()
    child = before.children_index[rows, 0, moves]
    expected = np.where(child[:, None] > 0, before.children_visits[rows, child], 0)
    invalid = np.zeros((4, 5), bool)
    invalid[0, expected[0].argmax()] = True  # the model had searched a move that is not legal

    out, state = model(params, KEY, moves, root.embedding)
    new_root = mctx.RootFnOutput(prior_logits=out.prior_logits, value=out.value, embedding=state)
    kept = jax.jit(recipe.advance)(KEY, tree, moves, new_root, invalid)
    np.testing.assert_array_equal(summary(kept).visit_counts, expected * ~invalid)
    assert expected[1:3].sum() > 10
    np.testing.assert_allclose(
        summary(kept).value[1:3], before.node_values[rows, child][1:3], atol=1e-5
    )
    np.testing.assert_array_equal(kept.room, 48 - (expected * ~invalid).sum(-1))

    after = jax.device_get(to_mctx(grow(kept)))
    assert grow._cache_size() == 1
    assert_consistent(after)
    np.testing.assert_array_equal(after.node_visits[:, 0], 25 + (expected * ~invalid).sum(-1))
    assert after.children_visits[:, 0][invalid] == 0
    # Every node still holds the state that its parent and action lead to.
    row, node = np.nonzero(after.parents >= 0)
    parents = after.embeddings[row, after.parents[row, node]]
    _, states = model(params, KEY, after.action_from_parent[row, node], parents)
    np.testing.assert_allclose(after.embeddings[row, node], states, atol=1e-5)


def test_a_tree_from_a_one_off_search_cannot_be_grown():
    recipe, model = search.gumbel_search(), bandit([0, 0])
    with pytest.raises(ValueError, match="cannot be reused"):
        jax.eval_shape(
            lambda: recipe.grow(
                None, KEY, recipe(None, KEY, root_of([0.0, 0]), model, 4).search_tree, model, 2
            )
        )


@pytest.mark.parametrize(
    "change",
    [{"interior_rule": lambda node: node.q}, {"root_rule": lambda node: node.q}, {"max_depth": 2}],
)
def test_a_tree_cannot_be_grown_by_a_search_that_stores_it_differently(change):
    recipe, model = search.muzero_search(), bandit(np.zeros(9))
    with pytest.raises(ValueError, match="cannot be reused"):
        jax.eval_shape(
            lambda: recipe.replace(**change).grow(
                None, KEY, recipe.start(KEY, root_of(np.zeros(9)), 4), model, 2
            )
        )


@pytest.mark.parametrize("compact", [True, False])
def test_known_rules_mask_every_depth_and_end_at_terminals(compact):
    def model(params, key, action, depth):
        ended = depth == 2
        return search.RulesOutput(
            reward=ended * 1.0,
            discount=1.0 - ended,
            prior_logits=jnp.tile(jnp.array([9.0, 0, 9, 1]), (len(action), 1)),
            value=jnp.full(len(action), 100.0),
            legal=jnp.tile(jnp.array([False, True, False, True]), (len(action), 1)),
            terminal=ended,
        ), depth + 1

    def breadth_first(node):
        return -1.0 * node.visits

    rule = search.compact(breadth_first) if compact else breadth_first
    tree = dense(
        run(
            search.Search(rule, rule),
            root_of([0.0, 0, 0, 0]),
            model,
            60,
            invalid_actions=some_invalid(1, 4),
        )
    )
    assert not tree.children_visits[0, 1:, ::2].any()
    assert (tree.node_visits > 0).sum() == 1 + 4 + 8 + 16
    assert tree.embeddings.max() == 3
    assert tree.node_visits[0, 0] == 61


def test_a_compact_root_rule_is_not_changed_by_noise_that_it_ignores():
    params, root, model = random_model(3, 60)
    counts = []

    def rule(root):
        return root.q + root.prior * root.num_legal / (1 + root.visits)

    for root_rule in (rule, search.compact(rule)):
        mine = search.Search(root_rule, search.chance, noise=search.gumbel_noise(5.0))
        counts.append(summary(run(mine, root, model, 8, params)).visit_counts)
    np.testing.assert_array_equal(*counts)


def test_a_reusable_tree_refuses_a_depth_limit_that_could_change():
    recipe = search.muzero_search().replace(max_depth=jnp.int32(1))
    with pytest.raises(TypeError, match="max_depth that is a Python int"):
        recipe.start(KEY, root_of([0.0, 0]), 8)
