"""Several devices and several processes, simulated on the CPU."""

import os
import re
import signal
import socket
import subprocess
import sys
import time

import jax
import numpy as np
import pytest
from runs import BARE, bare, flags, tiny, untrained
from test_training import saved

import muzero_jax
from muzero_jax.training.hardware.devices import BY_ROW, WHOLE, Devices
from muzero_jax.training.iteration import Trainer

PRIORITISED = tiny(replay__priority=0.5, learning__optimiser="sgd", env__random_start=0)


@pytest.fixture(scope="module")
def two():
    """A trainer on two devices, its compiled iteration, and the state after two of them."""
    trainer = Trainer.of(PRIORITISED)
    step, state = jax.jit(trainer.iterate).lower(trainer.shapes).compile(), jax.jit(trainer.init)(0)
    with jax.transfer_guard("disallow"):
        state = step(step(state)[0])[0]
    return trainer, step, state


def test_replicas_stay_identical_and_shards_play_different_games(two):
    _, _, state = two
    for leaf in jax.tree.leaves(state.learner):
        first, second = leaf.addressable_shards
        np.testing.assert_array_equal(first.data, second.data)
    games = np.asarray(state.replay.rows["action"][:8]).T
    assert len(np.unique(games, axis=0)) == 4
    assert [x.data.shape for x in state.replay.priority.addressable_shards] == [(16, 2)] * 2


def test_only_gradients_and_scalars_cross_devices_and_nothing_reaches_the_host(two):
    _, step, state = two
    program = step.as_text()
    assert not re.search(
        r"all-gather|all-to-all|collective-|reduce-scatter|callback|feed\(", program
    )
    results = " ".join(re.findall(r" = (.*) all-reduce(?:-start)?\(", program))
    sizes = [np.prod(eval(f"[{shape}]")) for shape in re.findall(r"\[([\d,]*)\]", results)]
    weights = [x.size for x in jax.tree.leaves(state.learner.params)]
    assert sorted(size for size in sizes if size > 1) == sorted(weights)


def test_the_gradient_is_that_of_one_device_on_the_whole_batch(two):
    trainer, _, state = two
    alone = Trainer.of(PRIORITISED, devices=Devices.of(1))
    state, key = jax.device_get(state), jax.random.key(0)

    @jax.jit
    def sample(ring):
        drawn = alone.replay.draw(ring, key, 8, 0.0)
        batch = alone.replay.read(ring, drawn, alone.learner.agent.window)
        # Actions past a game's end are random, and depend on a row's place in its batch.
        rows = batch.rows._replace(
            last=batch.rows.last & False, discount=batch.rows.discount * 0 - 1
        )
        return batch._replace(rows=rows)

    def momentum(learner):
        return lambda batch: learner.learn(state.learner, key, batch)[0].optimiser

    batch = jax.device_get(sample(state.replay))
    shared = jax.shard_map(
        momentum(trainer.learner),
        mesh=trainer.devices.mesh,
        in_specs=(BY_ROW,),
        out_specs=WHOLE,
        check_vma=False,
    )
    ours, whole = (jax.tree.leaves(jax.jit(f)(batch)) for f in (shared, momentum(alone.learner)))
    before = jax.tree.leaves(state.learner.optimiser)
    assert (
        max(np.abs(new - 0.9 * old).max() for new, old in zip(whole[:-1], before, strict=False))
        > 0.1
    )
    for a, b in zip(ours, whole, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-6)


def test_sizes_that_devices_cannot_share_are_refused():
    with pytest.raises(muzero_jax.UsageError, match=r"self_play\.envs is 5, which 2 devices"):
        Trainer.of(tiny(self_play__envs=5))


@pytest.mark.parametrize(
    "config",
    [
        tiny("alphazero-go9-paper", env__size=5, agent__network__head_width=8),
        tiny(
            "muzero-minatar-breakout",
            agent__network__layers="conv",
            agent__reanalyse__share=0.5,
            replay__priority=0.5,
        ),
    ],
)
@pytest.mark.parametrize(("platform", "backend"), [("tpu", "tpu"), ("cuda", "gpu")])
def test_the_training_step_lowers_for_accelerators(config, platform, backend, monkeypatch):
    trainer = Trainer.of(config)
    shapes = trainer.shapes
    monkeypatch.setattr(jax, "default_backend", lambda: backend)  # which chooses the tree's form
    exported = jax.export.export(jax.jit(trainer.iterate), platforms=[platform])(shapes)
    assert (exported.platforms, exported.nr_devices) == ((platform,), 2)
    assert "xla_cpu" not in exported.mlir_module()


@pytest.mark.parametrize(("platform", "backend"), [("tpu", "tpu"), ("cuda", "gpu")])
def test_waves_lower_for_accelerators(platform, backend, monkeypatch):
    agent = untrained("alphazero-connect4", agent__search__waves=True)
    step = jax.eval_shape(agent.task.env(2).reset, jax.random.key(0))[1]
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    act = jax.jit(lambda *inputs: agent.player().act(*inputs, None))
    lowered = act.trace(agent.params, jax.random.key(0), step).lower(lowering_platforms=(platform,))
    assert "xla_cpu" not in lowered.as_text()


def test_two_processes_stop_together_and_match_one_with_two_devices(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    out, metrics = tmp_path / "two", tmp_path / "two/metrics.jsonl"
    command = [sys.executable, "-m", "muzero_jax", "train", "dqn-go9", "--out", out, *flags(BARE)]
    command += ["--minutes", "5", "--cluster", address, "--processes", "2", "--process-id"]
    one_device = os.environ | {"XLA_FLAGS": os.environ["XLA_FLAGS"].replace("count=2", "count=1")}
    hosts = [
        subprocess.Popen([*command, number], env=one_device, stderr=subprocess.PIPE, text=True)
        for number in "01"
    ]
    try:
        while all(host.poll() is None for host in hosts) and not (
            metrics.exists() and metrics.read_text().count("\n") > 2
        ):
            time.sleep(0.1)
        hosts[1].send_signal(signal.SIGTERM)
        said = [host.communicate(timeout=120)[1] for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0], said
    first, second = (int(re.search(r"holds iteration (\d+)", text)[1]) for text in said)
    assert first == second == metrics.read_text().count("\n")
    assert ["loss" in text for text in said] == [True, False]

    muzero_jax.train(bare(), tmp_path / "one", iterations=first)
    jax.tree.map(np.testing.assert_array_equal, saved(bare(), out), saved(bare(), tmp_path / "one"))


def test_joining_looks_for_a_cluster_only_when_asked(monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *a, **k: calls.append((a, k)))
    monkeypatch.delitem(sys.modules, "pgx", raising=False)
    muzero_jax.join("auto")
    muzero_jax.join("127.0.0.1:1234", 2, 1)
    explicit = {
        "coordinator_bind_address": "127.0.0.1:1234",
        "cluster_detection_method": "deactivate",
    }
    assert calls == [((), {}), (("127.0.0.1:1234", 2, 1), explicit)]
    for arguments in [
        ("127.0.0.1", 2, 0),
        ("127.0.0.1:1234",),
        ("127.0.0.1:1234", 2, 2),
        ("auto", 2),
    ]:
        with pytest.raises(muzero_jax.UsageError):
            muzero_jax.join(*arguments)
    assert len(calls) == 2
