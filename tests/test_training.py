import os
import shutil
from functools import partial, wraps

import gymnasium
import jax
import numpy as np
import pytest
from runs import bare, tiny, untrained

import muzero_jax
from muzero_jax import search
from muzero_jax.agents.config import Puct
from muzero_jax.core.types import Exploration
from muzero_jax.envs.config import Board
from muzero_jax.replay.packing import Packing
from muzero_jax.training.hardware import memory
from muzero_jax.training.hardware.devices import Devices
from muzero_jax.training.iteration import Trainer
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.fingerprint import fingerprint
from muzero_jax.training.storage.run_folder import RunFolder
from muzero_jax.training.storage.saved_state import restore


def saved(config, path):
    return jax.device_get(
        restore(Shelf(RunFolder.at(path).checkpoints, Devices.of()), Trainer.of(config))[1]
    )


def test_a_killed_run_resumes_bit_for_bit_and_traces_once(tmp_path, monkeypatch, caplog):
    traces, iterate = [], Trainer.iterate
    counted = wraps(iterate)(lambda self, state: traces.append(1) or iterate(self, state))
    monkeypatch.setattr(Trainer, "iterate", counted)
    # The command's tests train the same program, so one of them compiles it.
    config, straight, killed = tiny("muzero-connect4"), tmp_path / "straight", tmp_path / "killed"
    whole = muzero_jax.train(config, straight, iterations=6, profile=True)
    assert list(straight.glob("profile/**/*.xplane.pb"))
    assert sorted(os.listdir(straight / "checkpoints")) == ["4", "6"]

    # What a kill during the save of iteration 6 leaves: half a checkpoint, and lines ahead of it.
    shutil.copytree(straight, killed)
    (killed / "checkpoints/6").rename(killed / "checkpoints/6.orbax-checkpoint-tmp")
    with (killed / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"iteration": 7, "lo')
    with caplog.at_level("DEBUG", "jax._src.compiler"):
        resumed = muzero_jax.train(config, killed, iterations=6)
    assert "cache hit for 'jit_iterate'" in caplog.text

    assert len(traces) == 2
    jax.tree.map(np.testing.assert_array_equal, saved(config, straight), saved(config, killed))
    assert [line["iteration"] for line in resumed.metrics] == [1, 2, 3, 4, 5, 6]
    assert [line["loss"] for line in resumed.metrics] == [line["loss"] for line in whole.metrics]
    jax.tree.map(np.testing.assert_array_equal, muzero_jax.load(killed).params, whole.agent.params)


def test_a_run_goes_on_with_its_replay_on_one_device_and_plays_without_it(tmp_path, caplog):
    muzero_jax.train(bare(), tmp_path, iterations=6)
    before = saved(bare(), tmp_path).replay.rows
    muzero_jax.train(bare(), tmp_path, iterations=7, devices=1)
    for name, rows in saved(bare(), tmp_path).replay.rows.items():
        np.testing.assert_array_equal(
            np.delete(rows, range(8, 12), 0), np.delete(before[name], range(8, 12), 0)
        )
    shutil.rmtree(tmp_path / "checkpoints/7/replay")
    assert muzero_jax.load(tmp_path).params.keys() == {"params"}
    assert "Cannot read" not in caplog.text


def test_a_loggers_error_ends_the_run_with_a_save(tmp_path):
    def logger(line):
        raise ConnectionError("The dashboard is down.")

    with pytest.raises(ConnectionError, match=r"dashboard(?s:.*)holds iteration 2"):
        muzero_jax.train(bare(save_every=100), tmp_path, iterations=20, loggers=[logger])
    assert sorted(os.listdir(tmp_path / "checkpoints")) == ["0", "2"]


def test_a_pool_trains_from_host_memory_and_resumes_with_no_false_transition(tmp_path):
    config = tiny("muzero-cartpole", eval_every=2, eval_episodes=2, replay__location="host")
    heard = []
    first = muzero_jax.train(config, tmp_path, iterations=2, loggers=[heard.append])
    assert heard == first.metrics
    assert first.metrics[-1]["eval_return"] >= 8
    run = muzero_jax.train(config, tmp_path, iterations=3)
    assert [line["env_steps"] for line in run.metrics] == [16, 32, 48]
    # Where replay lives does not change how it is saved.
    rows = saved(tiny("muzero-cartpole"), tmp_path).replay.rows
    assert np.all(rows["obs"][:12])
    assert np.all(rows["last"][7])
    assert np.abs(rows["obs"][8]).max() <= 0.05
    assert len(np.unique(rows["obs"][0], axis=0)) == 4  # each device has its own seeds
    best = muzero_jax.load(tmp_path, best=True)
    jax.tree.map(np.testing.assert_array_equal, best.params, first.agent.params)
    assert run.agent.act([0.0, 0.0, 0.01, 0.0], simulations=0) in (0, 1)


def test_a_non_finite_loss_stops_the_run_and_keeps_a_good_checkpoint(tmp_path):
    with pytest.raises(muzero_jax.NonFiniteError, match="is kept"):
        muzero_jax.train(bare(learning__learning_rate=1e30), tmp_path, iterations=20)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(muzero_jax.load(tmp_path).params))
    assert "NaN" not in (tmp_path / "metrics.jsonl").read_text()


def test_alphazero_learns_tictactoe_with_a_users_search(tmp_path):
    @search.compact
    def greedy_with_bonus(node):
        return node.q + 2 * node.prior * node.total_visits**0.5 / (1 + node.visits)

    mine = search.muzero_search().replace(
        root_rule=greedy_with_bonus, interior_rule=greedy_with_bonus
    )
    config = muzero_jax.preset(
        "muzero-tictactoe",
        {
            "agent.model": "rules",
            "agent.simulations": 16,
            "agent.network.width": 32,
            "agent.network.blocks": 1,
            "self_play.envs": 64,
        },
        schedule=60,
    )
    run = muzero_jax.train(config, tmp_path, search=mine)
    # The network alone, where random play scores 0.
    assert run.agent.returns(400, simulations=0).mean() > 0.6
    assert [found.move for found in run.agent.analyze(["1425", "152"], 32)] == ["3", "3"]
    with pytest.raises(muzero_jax.UsageError, match=r"custom\.search"):
        muzero_jax.train(config, tmp_path)


@pytest.mark.parametrize(
    "config",
    [
        tiny(
            "muzero-minatar-breakout", agent__network__stem=((2, 3, 1),), learning__optimiser="sgd"
        ),
        tiny("muzero-go9", env__size=5, env__random_start=0),
        tiny("efficientzero-pong", env__size=16, self_play__groups=2, learning__optimiser="sgd"),
        tiny("muzero-go9-paper", env=Board("connect_four"), agent__network__head_width=8),
    ],
)
def test_each_family_of_presets_and_options_runs_in_miniature(config):
    trainer = Trainer.of(config, devices=Devices.of(1))
    state, report = jax.jit(lambda: trainer.iterate(trainer.init(0)))()
    assert report.finite
    assert {x.dtype.name for x in jax.tree.leaves(state.learner.params)} == {"float32"}
    assert report.losses["gradient_norm"] > 0
    rows = jax.device_get(jax.jit(Packing(trainer.task.spec).unpack)(state.replay.rows))
    np.testing.assert_allclose(rows["policy"][:4].sum(-1), 1, atol=1e-5)
    assert np.take_along_axis(rows["legal"], rows["action"][..., None], -1)[:4].all()


@pytest.mark.parametrize(
    "changes",
    [{"agent__engine": "mctx", "agent__search": Puct()}, {"agent__search__waves": True}],
    ids=["mctx", "waves"],
)
def test_alphazero_explores_with_each_other_search(changes):
    agent, key = untrained("alphazero-connect4", **changes), jax.random.key(0)
    legal = np.tile(np.arange(7) % 3 == 0, (8, 1))

    @jax.jit
    def decide(params):
        step = agent.task.env(8).reset(key)[1]._replace(legal=legal)
        return agent.player().act(params, key, step, Exploration(np.ones(8, np.float32)))

    action, policy, value = jax.device_get(decide(agent.params))
    assert set(action) <= {0, 3, 6}
    np.testing.assert_allclose((policy * legal).sum(-1), 1, atol=1e-5)
    assert np.abs(value).max() <= 1


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("muzero-conect4", {}, "Did you mean 'muzero-connect4'"),
        ("muzero-connect4", {"agent.simulatons": 3}, "Did you mean 'simulations'"),
        ("muzero-connect4", {"agent.gamma": 1.5}, "agent.gamma cannot be 1.5"),
        ("muzero-connect4", {"learning.learning_rate": float("nan")}, "finite"),
        (
            "muzero-connect4",
            {"agent.search.value_scale": 0},
            "agent.search.value_scale cannot be 0",
        ),
        ("muzero-connect4", {"replay.steps": 3}, "at most replay.steps"),
        ("muzero-cartpole", {"agent.model": "rules"}, "needs a board game"),
        ("alphazero-go9", {"env.source": "envpool"}, "from pgx"),
        ("alphazero-go9", {"agent.reanalyse.share": 0.5}, "needs agent.model 'learned'"),
        ("dqn-cartpole", {"self_play.epsilon": (0, 0)}, "explores only by random moves"),
        ("muzero-go9", {"self_play.resignation.mistakes": 0.05}, "needs agent.model 'rules'"),
        ("muzero-pong", {"self_play.groups": 7}, "multiple of self_play.groups"),
    ],
)
def test_impossible_configurations_are_refused(name, changes, message):
    with pytest.raises(muzero_jax.UsageError, match=message):
        muzero_jax.preset(name, changes)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("alphazero-backgammon", {"env": Board("kuhn_poker")}, "hidden information"),
        ("muzero-connect4", {"agent.efficiency.prefix_width": 8}, "one player's rewards"),
        ("muzero-connect4", {"env": Board("leduc_holdem")}, "agent.support 1 cannot hold"),
        ("qlearning-frozenlake", {"env.name": "Blackjack-v1"}, "one-hot states"),
        (
            "muzero-connect4",
            {"env": Board("kuhn_poker"), "eval_opponent": "rollouts:9", "agent.support": 2},
            "eval_opponent 'random'",
        ),
        ("muzero-cartpole", {"agent.network.layers": "conv"}, "no image to convolve"),
    ],
)
def test_agents_that_do_not_suit_their_task_are_refused(name, changes, message, tmp_path):
    with pytest.raises(muzero_jax.UsageError, match=message):
        muzero_jax.train(muzero_jax.preset(name, changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_replay_moves_to_the_host_when_it_outgrows_the_device(monkeypatch):
    monkeypatch.setattr(memory, "device_bytes", lambda: 10**6)
    small, large = (Trainer.of(tiny(replay__steps=steps)).replay for steps in (16, 32_000))
    assert (small.config.location, large.config.location) == ("device", "host")
    memory.check_fits(large, jax.eval_shape(large.empty))
    with pytest.raises(muzero_jax.UsageError, match=r"needs 3\.0 GB on the device"):
        memory.check_fits(small, jax.eval_shape(small.empty), working_bytes=3 * 10**9)


def test_searches_with_other_settings_have_other_fingerprints():
    searches = [
        search.muzero_search(),
        search.muzero_search(pb_c_init=4.0),
        search.muzero_search(search.q_by_tree_min_max()),
        search.muzero_search().replace(leaves=8),
        search.gumbel_search(),
        search.gumbel_search(waves=True),
    ]
    assert len(set(map(fingerprint, searches))) == len(searches)
    assert fingerprint(search.muzero_search()) == fingerprint(searches[0])


def test_environments_with_other_settings_have_other_fingerprints():
    class Sticks:
        def __init__(self, count):
            self.count = count

    envs = [
        Sticks(7),
        Sticks(9),
        lambda: Sticks(7),
        lambda: Sticks(9),
        partial(Sticks, {"a": 1}),
        partial(Sticks, {"a": 2}),
    ]
    assert len(set(map(fingerprint, envs))) == len(envs)
    assert fingerprint(lambda: Sticks(7)) == fingerprint(envs[2])


def test_a_run_that_cannot_fit_or_is_being_trained_is_refused(tmp_path):
    with pytest.raises(muzero_jax.UsageError, match="GB"):
        muzero_jax.train(tiny(replay__steps=2**30, self_play__envs=4096), tmp_path / "huge")
    assert not (tmp_path / "huge").exists()
    with (
        RunFolder.at(tmp_path).writing(bare(), {}),
        pytest.raises(muzero_jax.UsageError, match="Another process"),
    ):
        muzero_jax.train(bare(), tmp_path)


class Recall(gymnasium.Env):
    """Shows one of two lamps, then nothing. Naming the lamp then pays 1. Actions count from 5."""

    observation_space = gymnasium.spaces.Dict(
        lamps=gymnasium.spaces.Box(0, 255, (2, 2, 1), np.uint8), time=gymnasium.spaces.Discrete(3)
    )
    action_space = gymnasium.spaces.Discrete(3, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lamp, self.time = int(self.np_random.integers(2)), 0
        return self.observe(), {}

    def step(self, action):
        assert self.action_masks()[action - 5]
        self.time += 1
        return self.observe(), float(action == 5 + self.lamp), self.time == 2, False, {}

    def observe(self):
        lamps = np.zeros((2, 2, 1), np.uint8)
        lamps[self.lamp] = 255 * (self.time == 0)
        return {"lamps": lamps, "time": self.time}

    def action_masks(self):
        return np.array([self.time > 0, self.time > 0, self.time == 0])


def test_muzero_learns_a_gymnasium_task_that_needs_its_history(tmp_path):
    config = tiny(
        agent__history=2,
        agent__unroll=1,
        agent__td_steps=2,
        agent__network__stem=((4, 2, 2),),
        agent__network__width=16,
        learning__batch_size=32,
        learning__learning_rate=0.02,
        learning__warmup_updates=0,
        save_every=100,
        schedule=100,
    )
    muzero_jax.train(config, tmp_path, env=Recall, devices=1)
    with pytest.raises(muzero_jax.UsageError, match="own env, Recall"):
        muzero_jax.load(tmp_path)
    agent, env = muzero_jax.load(tmp_path, env=Recall), Recall()
    for seed in range(6):
        first, _ = env.reset(seed=seed)
        assert agent.act(first, env.action_masks(), 0, past=[]) == 7
        second = env.step(7)[0]
        assert agent.act(second, env.action_masks(), 0, past=[(first, 7)]) == 5 + env.lamp
    with pytest.raises(muzero_jax.UsageError, match="Give `past`"):
        agent.act(second, env.action_masks())
