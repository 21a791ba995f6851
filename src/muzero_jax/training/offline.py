"""Rows for a run that learns without playing: from game records, or from another run's replay."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp

from muzero_jax.acting.recorded import recorded_rows, rows_per_lane
from muzero_jax.core.errors import UsageError
from muzero_jax.core.history import newest
from muzero_jax.core.types import Step
from muzero_jax.envs.task import Task
from muzero_jax.records.reading import read_records
from muzero_jax.replay.ring import Drawn, Ring
from muzero_jax.training.config import Config, to_dict
from muzero_jax.training.custom import Custom
from muzero_jax.training.hardware.devices import Devices
from muzero_jax.training.iteration import Trainer
from muzero_jax.training.storage import saved_state
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.run_folder import RunFolder

_CHUNK = 64
_GAMES_PER_LANE = 4  # fewer are repeated, or batches would be mostly padding
_log = logging.getLogger("muzero_jax")


@dataclasses.dataclass(frozen=True)
class Dataset:
    length: int  # rows for each environment, a multiple of a chunk's
    chunks: Callable[[], Iterator[Step]]  # each `[environments, _CHUNK]`


def open_dataset(config: Config, task: Task, custom: Custom) -> Dataset:
    if not any(RunFolder.at(source).has_run for source in config.offline):
        return _from_records(config, task)
    if len(config.offline) > 1:
        raise UsageError("offline takes one run's folder, or else game records.")
    return _from_run(config, RunFolder.at(config.offline[0]), custom)


def _from_records(config: Config, task: Task) -> Dataset:
    found, lanes, game = read_records(list(config.offline)), config.self_play.envs, task.game
    usable = [x for x in found.games if x.game == task.name and x.outcome is not None]
    if not usable or game is None:
        raise UsageError(
            f"The records hold no finished game of {task.name}. See `muzero-jax records`."
        )
    if others := len(found.games) + len(found.skipped) - len(usable):
        _log.warning(
            f"Using {len(usable):,} games. {others:,} more are unreadable, have no result, "
            f"or are not {task.name}."
        )
    usable *= -(-_GAMES_PER_LANE * lanes // len(usable))
    length = -(-rows_per_lane(usable, lanes) // _CHUNK) * _CHUNK
    return Dataset(length, lambda: recorded_rows(game, usable, lanes, _CHUNK))


def _from_run(config: Config, folder: RunFolder, custom: Custom) -> Dataset:
    source, trained_with = folder.describe()
    here, there = (to_dict(x.env) | {"random_start": 0} for x in (config, source))
    if here != there or trained_with.get("env") != custom.fingerprints.get("env"):
        raise UsageError(f"{folder.path} holds rows of another environment. Repeat its env fields.")
    if source.self_play.resignation.mistakes and config.agent.model == "learned":
        raise UsageError(
            f"{folder.path} resigned games, which a learned model would take for their rules' "
            "endings. Choose a run without self_play.resignation."
        )
    if "network" in trained_with and trained_with["network"] != custom.fingerprints.get("network"):
        raise UsageError(f"{folder.path} can be read only with its own network. Pass network=...")
    own = Custom(env=custom.env, network=custom.network if "network" in trained_with else None)
    trainer = Trainer.of(source, own, Devices.of(1))
    ring = saved_state.restore(Shelf(folder.checkpoints, Devices.of(1)), trainer)[1].replay
    replay = trainer.replay
    filled, lanes = int(ring.filled), config.self_play.envs
    if not filled:
        raise UsageError(f"{folder.path} has saved no rows yet. Train it first.")
    # Each of our environments takes some of theirs in turn. Those left over repeat the first.
    starts = list(itertools.product(range(0, replay.envs, lanes), range(filled - 1, -1, -_CHUNK)))

    @jax.jit
    def read(ring: Ring, first: jax.Array, age: jax.Array) -> Step:
        envs = first + jnp.arange(lanes, dtype=jnp.int32)
        drawn = Drawn(envs % replay.envs, jnp.full_like(envs, age), jnp.ones(lanes))
        rows = replay.read(ring, drawn, dict.fromkeys(Step._fields, _CHUNK)).rows
        return rows._replace(obs=jax.vmap(newest)(rows.obs))

    return Dataset(len(starts) * _CHUNK, lambda: (read(ring, *at) for at in starts))
