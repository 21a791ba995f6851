"""The training loop: iterate, log, evaluate, save."""

import dataclasses
import math
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from muzero_jax.acting.actor import Episodes
from muzero_jax.core.errors import Interrupted, NonFiniteError, UsageError
from muzero_jax.search import Search
from muzero_jax.training.config import Config, checked
from muzero_jax.training.fingerprint import fingerprint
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
    quiet: bool = False,
    started: float | None = None,
) -> Run:
    """Trains in the folder `out`, or resumes there.

    It stops at `iterations` in all or after `minutes` (counted from `started`, by `time.monotonic`,
    or from now); given neither, at the end of `config.schedule`. `search` replaces `agent.search`.
    """
    config = checked(config)
    stopping = Stopping.of(iterations, minutes, config.schedule, started)
    folder = RunFolder.at(out)
    if not isinstance(search, Search | None):
        raise UsageError(f"search must be a muzero_jax.search.Search, not {type(search).__name__}.")
    search_name = None if search is None else fingerprint(search)
    folder.check_fits(config, search_name)
    if search is not None and config.agent.engine == "mctx":
        raise UsageError("A custom search runs on the compact tree: set agent.engine to 'compact'.")
    trainer = Trainer.of(config, search)
    init = jax.jit(trainer.init).trace()
    _check_memory(init.out_info)

    with folder.writing(config, search_name), progress(f"Training in {out}", quiet) as show:
        if saved := folder.checkpoints():
            state = _restore(folder, saved[-1], trainer, init.out_info)
        else:
            state = init.lower().compile()()
            folder.save(0, _parts(trainer, state))
        folder.rewind_metrics(int(state.iteration))
        agent = TrainedAgent(config, trainer.task, None, search)
        with stopping.catching_signals():
            state = _iterate(config, trainer, state, agent, folder, stopping, show)
    if stopping.interrupted:
        raise Interrupted(f"Stopped. {out} holds iteration {state.iteration}, and can be resumed.")
    agent.params = state.learner.average
    return Run(folder.path, int(state.iteration), folder.metrics(), agent)


def _iterate(
    config: Config,
    trainer: Trainer,
    state: TrainState,
    agent: TrainedAgent,
    folder: RunFolder,
    stopping: Stopping,
    show: Show,
) -> TrainState:
    iteration = int(state.iteration)
    if iteration >= stopping.iterations:
        return state
    earlier_seconds = max((line["seconds"] for line in folder.metrics()), default=0.0)
    before = stopping.elapsed
    step = jax.jit(trainer.iterate, donate_argnums=0).lower(state).compile()
    seconds_to_evaluate = stopping.elapsed - before  # a guess, until one has been timed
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

        if final or evaluating or iteration % config.log_every == 0:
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
            folder.save(iteration, _parts(trainer, state))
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


def _parts(trainer: Trainer, state: TrainState) -> dict[str, Any]:
    """A checkpoint. The agent stands apart, so that playing need not read the rest."""
    rest = state._asdict() | {"learner": state.learner._replace(average=None)}
    if trainer.task.game is None:
        del rest["actor"]
    else:
        # As a list, so that the format does not depend on the names of pgx's private fields.
        rest["actor"] = jax.tree.leaves(state.actor)
    return {"agent": state.learner.average, "training": rest}


def _restore(folder: RunFolder, iteration: int, trainer: Trainer, shapes: TrainState) -> TrainState:
    parts = folder.restore(iteration, _parts(trainer, shapes))
    rest = parts["training"]
    learner = rest["learner"]._replace(average=parts["agent"])
    state = TrainState(rest["iteration"], learner, None, rest["replay"])  # type: ignore[arg-type]
    if "actor" not in rest:
        return jax.jit(trainer.restart_episodes, donate_argnums=0)(state)
    return state._replace(actor=jax.tree.unflatten(jax.tree.structure(shapes.actor), rest["actor"]))


def _check_memory(shapes: TrainState) -> None:
    import psutil

    needed = sum(math.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves(shapes))
    limit = (jax.local_devices()[0].memory_stats() or {}).get(
        "bytes_limit"
    ) or psutil.virtual_memory().total
    if needed > limit:
        raise UsageError(
            f"This run needs {needed / 1e9:.1f} GB, and there are {limit / 1e9:.1f} GB. "
            "Lower learning.replay_steps, self_play.envs or agent.network.width."
        )
