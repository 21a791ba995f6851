"""Chance nodes: on a learned model and on the rules, against exact values."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pgx
import pytest
from toys import KEY, root_of

import muzero_jax
from muzero_jax import FiniteMdp, search, value_iteration
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.chance import SampledChance
from muzero_jax.envs.config import Board
from muzero_jax.models.dice import Dice


def gamble(heads=0.5):
    """Take 0.6, or see a coin. Calling it then pays 1.2 for heads and 0.8 for tails; a miss -1.

    The coin is worth 1. A model that cannot tell its sides apart sees 0.1 after it at best.
    """
    moves, rewards = np.zeros((4, 2, 4)), np.array([[0.6, 0], [1.2, -1], [-1, 0.8], [0, 0]])
    moves[..., 3] = 1
    moves[0, 1] = [0, heads, 1 - heads, 0]
    return FiniteMdp(moves, rewards, terminal=[3], max_steps=2)


GAMBLER = {
    "agent.network.width": 32,
    "agent.network.blocks": 0,
    "agent.search.value_scale": 0.1,
    "agent.efficiency.consistency_weight": 0.0,
    "agent.play_simulations": 64,
    "agent.unroll": 2,
    "agent.gamma": 1.0,
    "agent.support": 2,
    "agent.squash_values": False,
    "self_play.envs": 64,
    "self_play.steps": 6,
    "self_play.epsilon": (1.0, 0.0),
    "self_play.epsilon_iterations": 15,
    "replay.steps": 60,
    "learning.batch_size": 128,
    "learning.updates": 8,
    "learning.learning_rate": 0.01,
    "schedule": 60,
}


def test_stochastic_muzero_learns_a_gamble_and_how_to_react_to_it(tmp_path):
    mdp = gamble()
    config = muzero_jax.preset("stochastic-muzero-2048", GAMBLER | {"agent.td_steps": 1})
    agent = muzero_jax.train(config, tmp_path, env=mdp, devices=1).agent
    exact, decision = value_iteration(mdp, 1.0), agent.decide(mdp.at(np.arange(3)))
    assert decision.action.tolist() == exact.policy[:3].tolist() == [1, 0, 1]
    np.testing.assert_allclose(decision.value, exact.values[:3], rtol=0.05)


@pytest.mark.parametrize(
    ("planner", "sampled"),
    [
        (search.gumbel_search(), False),
        (search.muzero_search(), False),
        (search.gumbel_search(), True),
    ],
)
def test_a_search_on_the_rules_averages_over_rolls(planner, sampled):
    mdp = gamble(heads=0.25)
    exact = value_iteration(mdp, 1.0)

    def evaluate(params, key, step):
        logits = 20 * jnp.asarray(exact.q)[step.game] * (step.game[:, None] > 0)
        return logits, jnp.asarray(exact.values)[step.game]

    model = Dice(SampledChance(mdp) if sampled else mdp, evaluate)
    planner = search.with_chance(planner, 2, model.chance.num_outcomes)

    @jax.jit
    def q_values():
        root = model.root(None, KEY, mdp.at(np.zeros(16, int)))
        return planner(None, KEY, root, model.step, 200).search_tree.summary().qvalues

    # One frozen roll would give 1.2 or 0.8.
    np.testing.assert_allclose(q_values(), [[0.6, 0.9]] * 16, atol=0.07 if sampled else 0.02)


def test_gumbel_visits_ten_outcomes_of_two_actions():
    def decide(params, key, action, state):
        output = mctx.DecisionRecurrentFnOutput(
            chance_logits=jnp.zeros((1, 10)), afterstate_value=jnp.full(1, 4.5)
        )
        return output, state

    def draw(params, key, outcome, afterstate):
        zero = jnp.zeros(1)
        output = mctx.ChanceRecurrentFnOutput(
            action_logits=jnp.zeros((1, 2)), value=zero, reward=zero + outcome, discount=zero
        )
        return output, afterstate

    policy = search.stochastic(search.gumbel_search())
    summary = jax.jit(
        lambda: policy(None, KEY, root_of([0, 0]), decide, draw, 22).search_tree.summary()
    )()
    assert summary.visit_counts.tolist() == [[11, 11]]
    np.testing.assert_allclose(summary.qvalues, 4.5, rtol=1e-6)


def test_2048_follows_pgx():
    task, theirs = make_task(Board("2048")), pgx.make("2048")
    generator = np.random.default_rng(0)
    boards = generator.choice(5, (400, 16), p=[0.1, 0.3, 0.2, 0.2, 0.2]).astype(np.int32)
    boards[:40] = generator.integers(1, 14, (40, 16)) * (np.arange(16) != 3)  # some of these end
    actions = generator.integers(4, size=400)

    @jax.jit
    @jax.vmap
    def both(board, action):
        before = theirs.init(KEY).replace(_board=board, legal_action_mask=jnp.ones(4, bool))
        after = theirs.step(before, action, KEY)
        steps = jax.vmap(task.chance.resolve, (None, None, None, 0))(
            board, KEY, action, np.arange(32)
        )
        odds = task.chance.odds(board, action)
        same = jnp.argmax((steps.game == after._board).all(-1) * odds)
        return after, jax.tree.map(lambda x: x[same], steps), odds

    after, ours, odds = jax.device_get(both(boards, actions))
    room = (boards == 0).any(-1)
    expected = (after.observation, after.legal_action_mask, after.rewards[:, 0], after.terminated)
    for found, wanted in zip((ours.obs, ours.legal, ours.reward, ours.last), expected, strict=True):
        np.testing.assert_array_equal(found[room], wanted[room])
    assert ours.last[room].any()
    np.testing.assert_allclose(odds.reshape(-1, 16, 2).sum(1), [[0.9, 0.1]] * 400, rtol=1e-5)


def test_backgammons_listed_rolls_are_the_ones_that_it_plays():
    task = make_task(Board("backgammon"))

    @jax.jit
    def two_moves():
        def move(step, key):
            action = jnp.argmax(step.legal)
            played = task.game.step(step.game, key, action)
            listed = jax.vmap(task.chance.resolve, (None, None, None, 0))(
                step.game, KEY, action, np.arange(21)
            )
            same = (listed.obs == played.obs).all(-1) & (listed.legal == played.legal).all(-1)
            return played, (task.chance.odds(step.game, action), same, played.discount)

        return jax.lax.scan(move, task.game.reset(KEY), jax.random.split(KEY))[1]

    (within, last), (_, same), discounts = jax.device_get(two_moves())
    assert discounts.tolist() == [1, -1]  # the turn passes only after the second die
    assert within.tolist() == [1] + [0] * 20
    assert sorted((36 * last).round()) == [1] * 6 + [2] * 15
    assert same.sum() == 1


def test_the_defended_network_has_a_gap_to_close_and_the_same_dynamics_when_hidden():
    defence = runpy.run_path(str(Path(__file__).parent.parent / "experiments/network_defence.py"))
    full, partial = defence["network"](), defence["network"](partial=True)
    # From a clean network only web and mail can fall, and an isolated host cannot.
    assert full.transitions[0, :3, 0] == pytest.approx([0.85 * 0.9, 0.9, 0.85])
    assert set(value_iteration(full, 0.9).policy) >= {0, 2, 3, 4, 5}
    assert (full.hidden, partial.hidden) == (False, True)
    waiting = [defence["episode_return"](x, np.zeros(len(x.start), int)) for x in (full, partial)]
    assert waiting[0] == pytest.approx(waiting[1])
    assert defence["configurations"](4, 100).keys() == {"dqn", "muzero", "stochastic"}
