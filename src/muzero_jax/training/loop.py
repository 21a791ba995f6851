"""The training loop: iterate, log, evaluate, save."""

import dataclasses
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from muzero_jax.acting.actor import Episodes
from muzero_jax.core.errors import Interrupted, NonFiniteError
from muzero_jax.envs.check import check_env
from muzero_jax.envs.config import Own
from muzero_jax.networks.assembly import MakeNetwork
from muzero_jax.search import Search
from muzero_jax.training import checkpoints, memory
from muzero_jax.training.config import Config, checked
from muzero_jax.training.custom import Custom
from muzero_jax.training.iteration import Report, Trainer, TrainState
from muzero_jax.training.progress import Show, progress
from muzero_jax.training.run_folder import RunFolder
from muzero_jax.training.stopping import Stopping
from muzero_jax.training.trained import TrainedAgent

_SECONDS_TO_SAVE_AND_EXIT = 2.0


@dataclasses.dataclass(frozen=True)
class Run:
    path: Path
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
    quiet: bool = False,
    started: float | None = None,
) -> Run:
    """Trains in the folder `out`, or resumes there.

    It stops at `iterations` in all or after `minutes` (counted from `started`, by `time.monotonic`,
    or from now); given neither, at the end of `config.schedule`. A script's own `search`, `env`
    and `network` replace those of the configuration.
    """
    custom = Custom(search, env, network)
    if env is not None:
        check_env(env)
        if not isinstance(config.env, Own):
            config = dataclasses.replace(config, env=Own())
    config = checked(config)
    stopping = Stopping.of(iterations, minutes, config.schedule, started)
    folder = RunFolder.at(out)
    folder.check_fits(config, custom.fingerprints)
    trainer = Trainer.of(config, custom)
    init = jax.jit(trainer.init).trace()
    memory.check_fits(trainer.replay, init.out_info)

    with progress(f"Training in {out}", quiet) as show:
        step = None
        if max(folder.checkpoints(), default=0) < stopping.iterations:
            step = jax.jit(trainer.iterate, donate_argnums=0).lower(init.out_info).compile()
            working = step.memory_analysis().temp_size_in_bytes  # type: ignore[union-attr]
            memory.check_fits(trainer.replay, init.out_info, working)
        with folder.writing(config, custom.fingerprints):
            if saved := folder.checkpoints():
                state = checkpoints.restore(folder, saved[-1], trainer, init.out_info)
            else:
                # It runs once, so optimising it would take longer than it saves.
                state = init.lower().compile({"xla_backend_optimization_level": 0})()
                checkpoints.save(folder, trainer, state)
            folder.rewind_metrics(int(state.iteration))
            agent = TrainedAgent(config, trainer.task, None, custom)
            if step is not None and state.iteration < stopping.iterations:
                with stopping.catching_signals():
                    state = _iterate(trainer, step, state, agent, folder, stopping, show)
    if stopping.interrupted:
        raise Interrupted(f"Stopped. {out} holds iteration {state.iteration}, and can be resumed.")
    agent.params = state.learner.average
    return Run(folder.path, int(state.iteration), folder.metrics(), agent)


def _iterate(
    trainer: Trainer,
    step: Callable[[TrainState], tuple[TrainState, Report]],
    state: TrainState,
    agent: TrainedAgent,
    folder: RunFolder,
    stopping: Stopping,
    show: Show,
) -> TrainState:
    config, iteration = agent.config, int(state.iteration)
    earlier_seconds = max((line["seconds"] for line in folder.metrics()), default=0.0)
    seconds_to_evaluate = stopping.elapsed  # a guess, until one has been timed
    episodes: list[Episodes] = []

    while True:
        before = stopping.elapsed
        state, report = step(state)
        report = jax.device_get(report)
        iteration += 1
        if not report.finite:
            raise NonFiniteError(
                f"The loss or the search stopped being finite at iteration {iteration}. "
                f"The checkpoint of iteration {folder.checkpoints()[-1]} is kept. "
                "Try a lower learning.learning_rate in a new folder."
            )
        episodes.append(report.episodes)
        needed = stopping.elapsed - before + _SECONDS_TO_SAVE_AND_EXIT
        final = iteration >= stopping.iterations or not stopping.has_time_for(needed)
        due = iteration % (config.eval_every or math.inf) == 0
        evaluating = due and stopping.has_time_for(seconds_to_evaluate + needed)

        if final or evaluating or iteration == 1 or iteration % config.log_every == 0:
            line = _summarise(config, trainer, iteration, report, episodes)
            episodes.clear()
            if evaluating:
                before, agent.params = stopping.elapsed, state.learner.average
                line["eval_return"] = float(np.mean(agent.returns(config.eval_episodes)))
                seconds_to_evaluate = stopping.elapsed - before
            line["seconds"] = round(earlier_seconds + stopping.elapsed, 2)
            folder.log(line)
            show(1.0 if final else stopping.share_done(iteration), line)
        if final or iteration % config.save_every == 0:
            checkpoints.save(folder, trainer, state)
        if final:
            return state


def _summarise(
    config: Config, trainer: Trainer, iteration: int, report: Report, episodes: list[Episodes]
) -> dict[str, Any]:
    line: dict[str, Any] = {
        "iteration": iteration,
        "env_steps": iteration * config.self_play.envs * config.self_play.steps,
        **{name: float(value) for name, value in report.losses.items()},
    }
    total = Episodes(*np.sum(episodes, axis=0))
    if total.finished:
        line["episode_length"] = float(total.moves / total.finished)
        if trainer.task.spec.num_players == 1:
            line["train_return"] = float(total.score / total.finished)
    return line
