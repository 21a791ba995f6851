"""Checkpoints and metrics under damage, a full disk and an object store."""

import os
import resource
import struct
from unittest.mock import Mock

import jax
import numpy as np
import pytest
import tensorstore
from etils import epath

import muzero_jax
from muzero_jax.presets import PRESETS
from muzero_jax.training.hardware.devices import WHOLE, Devices
from muzero_jax.training.storage import checkpoints, lease, run_folder
from muzero_jax.training.storage.best import Best
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.metrics import Metrics, read_metrics
from muzero_jax.training.storage.run_folder import RunFolder


def noise(iteration):
    return {
        "agent": {"weights": np.random.default_rng(iteration).integers(0, 2**31, 50_000, np.int32)}
    }


def shelve(shelf, *iterations):
    for iteration in iterations:
        shelf.save(
            iteration, jax.device_put(noise(iteration), shapes()["agent"]["weights"].sharding)
        )
    shelf.wait()


def shapes():
    return Devices.of().place(WHOLE, noise(0))


def assert_restores(shelf, iteration):
    found, parts = shelf.restore(shapes())
    assert found == iteration
    jax.tree.map(np.testing.assert_array_equal, parts, noise(iteration))


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_bit, os.remove, lambda file: os.truncate(file, 100)])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, caplog, damage):
    shelf = Shelf(epath.Path(tmp_path), Devices.of())
    shelve(shelf, 1, 2, 3)
    assert shelf.numbers() == [2, 3]
    damage(max((x for x in (tmp_path / "3").rglob("*") if x.is_file()), key=os.path.getsize))
    assert_restores(shelf, 2)
    assert "Using checkpoint 2" in caplog.text
    shelf.tidy(readable=2)
    shelve(shelf, 3)
    assert sorted(os.listdir(tmp_path)) == ["2", "3", "3.damaged"]
    assert_restores(shelf, 3)


@pytest.mark.parametrize("worth_compiling", [0, 2**30])
def test_the_host_and_the_devices_make_the_same_checksum(monkeypatch, worth_compiling):
    monkeypatch.setattr(checkpoints, "_WORTH_COMPILING", worth_compiling)
    arrays = [np.uint8([200, 100]), np.array([True, True]), np.float32(1), np.int32([-1, -1])]
    tree = jax.device_put(arrays), jax.random.key(7)
    assert checkpoints._checksum(tree) == 300 % 256 + 2 + 0x3F800000 - 2 + 7


def test_a_full_disk_keeps_the_checkpoints_and_says_so(tmp_path):
    shelf = Shelf(epath.Path(tmp_path), Devices.of())
    shelve(shelf, 1, 2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(muzero_jax.UsageError, match="Checkpoint 2 is kept"):
            shelve(shelf, 3)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_restores(shelf, 2)
    shelf.tidy(readable=2)
    assert sorted(os.listdir(tmp_path)) == ["1", "2"]


def test_a_passing_failure_is_not_taken_for_damage(tmp_path, monkeypatch):
    shelf = Shelf(epath.Path(tmp_path), Devices.of())
    shelve(shelf, 1, 2)
    monkeypatch.setattr(tensorstore, "open", Mock(side_effect=ValueError("UNAVAILABLE: 503")))
    with pytest.raises(muzero_jax.UsageError, match="2 at present"):
        shelf.restore(shapes())


def test_the_best_agent_outlives_a_resume_that_scores_less(tmp_path):
    shelf, everywhere = (
        Shelf(epath.Path(tmp_path), Devices.of(), 1),
        shapes()["agent"]["weights"].sharding,
    )
    for scores in ({1: 0.5, 2: 0.9, 3: 0.9}, {4: 0.4, 5: 0.6}):
        best = Best(shelf)
        for iteration, score in scores.items():
            best.offer(jax.device_put(noise(iteration)["agent"], everywhere), np.float32(score))
        shelf.wait()
    assert shelf.numbers() == [3]
    assert_restores(shelf, 3)


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """A local folder that is treated as an object store, and like one cannot append."""
    opener = type(epath.Path(tmp_path)).open

    def open_whole(path, mode="r", **options):
        assert "a" not in mode
        return opener(path, mode, **options)

    monkeypatch.setattr(type(epath.Path(tmp_path)), "open", open_whole)
    monkeypatch.setattr(run_folder, "_OBJECT_STORE", str(tmp_path))
    monkeypatch.setattr(lease, "_SETTLING", 0)
    return RunFolder.at(tmp_path)


def test_metrics_reach_an_object_store_before_each_checkpoint(bucket):
    metrics = Metrics(bucket, 0, writes=True)
    for iteration in (1, 2, 3):
        metrics.log({"iteration": iteration})
    metrics.flush()
    assert read_metrics(bucket) == [{"iteration": iteration} for iteration in (1, 2, 3)]
    Metrics(bucket, 2, writes=True).rewrite()
    assert len(read_metrics(bucket)) == 2


def test_in_an_object_store_a_checkpoint_counts_once_it_is_marked(bucket):
    shelf = Shelf(bucket.checkpoints, Devices.of())
    shelve(shelf, 1, 2)
    (shelf.path / "2/commit_success.txt").unlink()
    assert_restores(shelf, 1)
    shelf.tidy(readable=1)
    assert os.listdir(shelf.path) == ["1"]


def test_an_object_store_is_held_until_its_lease_lapses(bucket):
    config = PRESETS["muzero-cartpole"].config
    with (
        bucket.writing(config, {}),
        pytest.raises(muzero_jax.UsageError, match="Another process"),
        bucket.writing(config, {}),
    ):
        pass
    assert not (bucket.path / ".lock").exists()
    (bucket.path / ".lock").write_text("preempted 1000.0")
    with bucket.writing(config, {}):
        assert bucket.describe() == (config, {})


def test_tensorboard_gets_each_figure_by_step(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    logger = muzero_jax.TensorBoard(tmp_path)
    logger({"env_steps": 16, "loss": 2.5})
    logger({"env_steps": 32, "loss": 1.5})
    content, losses = next(tmp_path.iterdir()).read_bytes(), []
    while content:
        (length,) = struct.unpack("<Q", content[:8])
        event, content = Event.FromString(content[12 : 12 + length]), content[16 + length :]
        losses += [(event.step, x.simple_value) for x in event.summary.value if x.tag == "loss"]
    assert losses == [(16, 2.5), (32, 1.5)]
