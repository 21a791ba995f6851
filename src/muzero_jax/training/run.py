"""Starts or resumes a run."""

import contextlib
import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from etils import epath

from muzero_jax.core.errors import Interrupted, UsageError
from muzero_jax.envs.check import check_env
from muzero_jax.envs.config import Own
from muzero_jax.networks.assembly import MakeNetwork
from muzero_jax.search import Search
from muzero_jax.training.config import Config, checked
from muzero_jax.training.custom import Custom
from muzero_jax.training.first_state import FirstState
from muzero_jax.training.hardware import compile_cache
from muzero_jax.training.hardware.devices import Devices, on_one_device
from muzero_jax.training.loggers import Logger
from muzero_jax.training.loop import Loop
from muzero_jax.training.progress import progress
from muzero_jax.training.stopping import Stopping
from muzero_jax.training.storage.best import Best
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.metrics import Metrics
from muzero_jax.training.storage.run_folder import RunFolder
from muzero_jax.training.trained import TrainedAgent

_AGENTS_KEPT = 24


@dataclasses.dataclass(frozen=True)
class Run:
    path: epath.Path
    iteration: int
    metrics: list[dict[str, Any]]
    agent: TrainedAgent


def train(
    config: Config,
    out: str | os.PathLike[str],
    *,
    iterations: int | None = None,
    minutes: float | None = None,
    search: Search | None = None,
    env: Any = None,
    network: MakeNetwork | None = None,
    devices: int | None = None,
    loggers: Sequence[Logger] = (),
    profile: bool = False,
    quiet: bool = False,
    started: float | None = None,
) -> Run:
    """Trains in the folder `out`, or resumes there, on all devices or on `devices` of each host.

    It stops at `iterations` in all or after `minutes` (counted from `started`, by `time.monotonic`,
    or from now); given neither, at the end of `config.schedule`. A script's own `search`, `env`
    and `network` replace those of the configuration. Each logger gets each line of metrics. If
    one raises an error, the run is saved before that is passed on.
    """
    if env is not None and not isinstance(config.env, Own):
        config = dataclasses.replace(config, env=Own())
    config, custom = checked(config), Custom(search, env, network)
    stopping = Stopping.of(iterations, minutes, config.schedule, started)
    folder, fingerprints = RunFolder.at(out), custom.fingerprints
    compile_cache.enable()
    mesh = Devices.of(devices)
    with mesh.together():
        folder.check_fits(config, fingerprints)
    if env is not None and isinstance(config.env, Own):
        check_env(env, config.env)
    checkpoints, best = Shelf(folder.checkpoints, mesh), Shelf(folder.best, mesh, kept=1)
    agents = Shelf(folder.agents, mesh, kept=_AGENTS_KEPT, spread=True)
    first = FirstState.of(config, custom, mesh, folder, resuming=bool(checkpoints.numbers()))
    config, trainer = first.config, first.trainer

    with contextlib.ExitStack() as stack:
        show = stack.enter_context(
            progress(f"Training in {out}", stopping, quiet or not mesh.leads)
        )
        # A new run is compiled first, so that one that cannot fit leaves nothing behind.
        step = None if checkpoints.numbers() else first.compile_step(resuming=False)
        with mesh.together():
            if mesh.leads:
                stack.enter_context(folder.writing(config, fingerprints))
        with mesh.together():
            if not folder.has_run:
                raise UsageError(f"All hosts must share {out}. Use a gs:// path or a network disk.")
        for shelf in (checkpoints, best, agents):
            stack.callback(shelf.wait)
        iteration, state = first.state(checkpoints, best, agents)
        with mesh.together():
            metrics = Metrics(folder, iteration, writes=mesh.leads)
        metrics.rewrite()
        agent = TrainedAgent(config, trainer.task, None, custom, folder.path.name)
        if iteration < stopping.iterations:
            loop = Loop(
                trainer,
                step or first.compile_step(resuming=True),
                agent,
                stopping,
                metrics,
                [show, *loggers] if mesh.leads else [],
                checkpoints,
                agents,
                Best(best),
                os.fspath(folder.path / "profile") if profile else None,
            )
            with stopping.catching_signals():
                state, iteration = loop.run(state, iteration)
                checkpoints.wait()
            if loop.failure is not None:
                loop.failure.add_note(f"A logger raised this. {out} holds iteration {iteration}.")
                raise loop.failure
    if stopping.stopped and iteration < stopping.iterations:
        raise Interrupted(f"Stopped. {out} holds iteration {iteration}, and can be resumed.")
    agent.params = on_one_device(state.learner.average)
    return Run(folder.path, iteration, metrics.lines, agent)
