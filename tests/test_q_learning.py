"""Finite MDPs, their exact answers, and Q-learning against those."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import muzero_jax
from muzero_jax import FiniteMdp, evaluate_policy, value_iteration
from muzero_jax.agents.config import QLearning
from muzero_jax.agents.q_learning import QAgent
from muzero_jax.core.types import Batch, Spec, Step
from muzero_jax.envs.config import Own
from muzero_jax.training.custom import Custom
from muzero_jax.training.iteration import Trainer

MAZE = ["S.#.", ".##.", "...G"]


def maze():
    """Each step costs 1. A move into a wall stays put."""
    cells = [(r, c) for r, row in enumerate(MAZE) for c, mark in enumerate(row) if mark != "#"]
    moves = np.zeros((len(cells), 4, len(cells)))
    for state, (r, c) in enumerate(cells):
        for action, to in enumerate([(r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)]):
            moves[state, action, cells.index(to) if to in cells else state] = 1
    goal = cells.index((2, 3))
    start = (np.arange(len(cells)) != goal) / (len(cells) - 1)
    return FiniteMdp(moves, -np.ones(moves.shape[:2]), start, terminal=[goal], max_steps=6)


def corridor():
    """Back or forward. The third step forward pays 10."""
    moves = np.stack([np.eye(4)[[0, 0, 1, 2]], np.eye(4)[[1, 2, 3, 3]]], axis=1)
    return FiniteMdp(moves, 10 * moves * (np.arange(4) == 3), terminal=[3])


def test_exact_answers():
    assert value_iteration(corridor(), 0.8).values == pytest.approx([6.4, 8, 10, 0])
    assert value_iteration(maze(), 1.0).values.tolist() == [-5, -6, -2, -4, -1, -3, -2, -1, 0]
    assert evaluate_policy(corridor(), [1, 1, 1, 0], 0.8) == pytest.approx([6.4, 8, 10, 0])
    # With a fair coin: v0 = (v0 + v1) / 4, v1 = (v0 + v2) / 4 and v2 = v1 / 4 + 5.
    coin = evaluate_policy(corridor(), np.full((4, 2), 0.5), 0.5)
    assert coin == pytest.approx(np.array([20, 60, 220, 0]) / 41)
    with pytest.raises(muzero_jax.UsageError, match="never end"):
        evaluate_policy(corridor(), [0, 0, 0, 0], 1.0)


@pytest.mark.parametrize(("mdp", "gamma"), [(maze(), 1.0), (corridor(), 0.8)])
def test_q_learning_converges_to_value_iteration(mdp, gamma):
    changes = {"agent.gamma": gamma, "learning.learning_rate": 4.0, "replay.steps": 256}
    config = muzero_jax.preset("qlearning-frozenlake", changes, env=Own())
    trainer = Trainer.of(config, Custom(env=mdp))
    state = jax.jit(
        lambda: jax.lax.fori_loop(0, 30, lambda _, s: trainer.iterate(s)[0], trainer.init(0))
    )()
    (table,) = jax.tree.leaves(state.learner.params)
    np.testing.assert_allclose(table, value_iteration(mdp, gamma).q, atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transitions": np.ones((2, 1, 3))}, r"\[states, actions, states\]"),
        ({"transitions": np.ones((2, 1, 2))}, r"transitions\[0, 0\] must be probabilities"),
        ({"rewards": [1, 2]}, r"shape \[2, 1\] or \[2, 1, 2\]"),
        ({"terminal": [2]}, "from 0 to 1"),
        ({"terminal": [0]}, "no start may be terminal"),
    ],
)
def test_a_bad_mdp_is_explained(arguments, message):
    good = {"transitions": np.full((2, 1, 2), 0.5), "rewards": np.zeros((2, 1))}
    with pytest.raises(muzero_jax.UsageError, match=message):
        FiniteMdp(**good | arguments)


class Scaled(nn.Module):
    def setup(self):
        self.scale = self.param("scale", nn.initializers.ones, (3,))

    def represent(self, obs):
        return obs

    def predict(self, state):
        return state * self.scale[None], state[:, :1]


@pytest.mark.parametrize(
    ("double", "discount", "last_at", "expected"),
    [
        (False, [1, 1], 9, 1 + 0.5 * 2 + 0.25 * 60),
        (True, [1, 1], 9, 1 + 0.5 * 2 + 0.25 * 30),  # the learner prefers action 0
        (False, [-1, -1], 9, 1 - 0.5 * 2 + 0.25 * 60),
        (False, [1, 1], 1, 1 + 0.5 * 40),  # a time limit
        (False, [0, 1], 1, 1),
        (False, [-1, 0], 1, 1 + 0.5 * 8),  # a record in which the opponent then resigned
    ],
)
def test_two_step_targets(double, discount, last_at, expected):
    spec = Spec(jax.ShapeDtypeStruct((1,), jnp.float32), 3, 2, 9)
    agent = QAgent(QLearning(gamma=0.5, td_steps=2, double=double), spec, lambda *_: Scaled())
    online, target = (
        {"params": {"main": {"scale": jnp.array(x)}}} for x in ([2.0, 1, 9], [1.0, 2, 9])
    )
    rows = Step(
        obs=np.array([[[10.0], [20], [30]]]),
        legal=np.tile([True, True, False], (1, 3, 1)),
        last=np.arange(3)[None] == last_at,
        action=np.zeros((1, 1), int),
        policy=None,
        value=np.full((1, 3), -8.0),
        reward=np.array([[1.0, 2, 4]]),
        discount=np.array([[*discount, 1.0]]),
    )
    found = jax.jit(agent.targets)(online, target, None, Batch(rows, None, None), 0)
    assert found.value.tolist() == [expected]


def test_the_nature_network_has_its_published_size():
    params = Trainer.of(muzero_jax.preset("dqn-pong-paper")).shapes.learner.params
    convolutions = (8 * 8 * 4 + 1) * 32 + (4 * 4 * 32 + 1) * 64 + (3 * 3 * 64 + 1) * 64
    assert sum(x.size for x in jax.tree.leaves(params)) == convolutions + 3137 * 512 + 513 * 6
