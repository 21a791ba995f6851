"""The training loop: iterate, log, evaluate, save."""

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from muzero_jax.acting.actor import Episodes
from muzero_jax.core.errors import NonFiniteError
from muzero_jax.training.gate import challenge
from muzero_jax.training.hardware.devices import on_one_device
from muzero_jax.training.iteration import Report, Trainer, TrainState
from muzero_jax.training.loggers import Logger
from muzero_jax.training.stopping import Stopping
from muzero_jax.training.storage import saved_state
from muzero_jax.training.storage.best import Best
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.metrics import Metrics
from muzero_jax.training.trained import TrainedAgent

_SECONDS_TO_SAVE_AND_EXIT = 2.0
_MOST_CLIPPED = 0.01  # of value targets
_PROFILED = range(2, 4)  # of the iterations in this process: the first two are still warming up


@dataclasses.dataclass
class Loop:
    """An iteration starts before the last one's report is read, so logging stalls no device."""

    trainer: Trainer
    step: Callable[[TrainState], tuple[TrainState, Report]]
    agent: TrainedAgent
    stopping: Stopping
    metrics: Metrics
    loggers: Sequence[Logger]
    checkpoints: Shelf
    agents: Shelf  # earlier weights alone, for ladders and matches
    best: Best
    profile_folder: str | None

    def __post_init__(self) -> None:
        self._earlier_seconds = max((line["seconds"] for line in self.metrics.lines), default=0.0)
        self._seconds_to_evaluate = self.stopping.elapsed  # a guess, until one has been timed
        self._episodes: list[Episodes] = []
        self.failure: Exception | None = None  # a logger's

    def run(self, state: TrainState, iteration: int) -> tuple[TrainState, int]:
        config, stopping, first = self.agent.config, self.stopping, iteration
        unread, period, final = None, 0.0, False
        with contextlib.ExitStack() as profiling:
            while not final:
                if self.profile_folder and iteration - first == _PROFILED.start:
                    profiling.enter_context(jax.profiler.trace(self.profile_folder))
                # One iteration may still be running, this one follows, and a third must fit.
                before, needed = stopping.elapsed, 3 * period + _SECONDS_TO_SAVE_AND_EXIT
                votes = self.trainer.devices.highest(
                    stopping.interrupted,
                    not stopping.has_time_for(needed),
                    not stopping.has_time_for(needed + self._seconds_to_evaluate),
                )
                state, report = self.step(state)
                if unread is not None:
                    self._log(iteration, self._read(iteration, unread))
                iteration, unread = iteration + 1, report
                stopping.stopped, out_of_time, hurried = map(bool, np.asarray(votes))
                final = stopping.stopped or out_of_time or iteration >= stopping.iterations
                evaluating = iteration % (config.eval_every or math.inf) == 0 and not hurried
                saving = final or iteration % config.save_every == 0
                gating = iteration % (config.gate.every or math.inf) == 0
                if saving or evaluating or gating or iteration == first + 1:
                    losses, unread = self._read(iteration, report), None
                # A trip that follows a wait has nothing to wait for, and looks short.
                period = max(stopping.elapsed - before, 0.9 * period)
                if unread is None:
                    if gating:
                        state, verdict = challenge(
                            self.trainer.devices, self.agent, state, iteration
                        )
                        losses |= verdict
                    evaluated = self._evaluate(state) if evaluating else {}
                    self._log(iteration, losses | evaluated, always=final or evaluating or gating)
                if iteration - first == _PROFILED.stop:
                    jax.block_until_ready(report)
                    profiling.close()
                if saving:
                    self.metrics.flush()
                    self.agents.save(iteration, {"agent": state.learner.average})
                    saved_state.save(self.checkpoints, iteration, self.trainer, state)
                self.checkpoints.wait(blocking=False)
        return state, iteration

    def _read(self, iteration: int, report: Report) -> dict[str, float]:
        report = jax.device_get(report)
        if not report.finite:
            self.checkpoints.wait()
            raise NonFiniteError(
                f"The loss or the search stopped being finite at iteration {iteration}. "
                f"The checkpoint of iteration {self.checkpoints.numbers()[-1]} is kept. "
                "Try a lower learning.learning_rate in a new folder."
            )
        if report.losses.get("clipped_values", 0) > _MOST_CLIPPED:
            warnings.warn(
                "Returns lie beyond agent.support, and are learned as its limit. Raise it, or set "
                "agent.squash_values, in a new folder.",
                stacklevel=1,
            )
        self._episodes.append(report.episodes)
        return {name: float(value) for name, value in report.losses.items()}

    def _evaluate(self, state: TrainState) -> dict[str, float]:
        devices, before, config = self.trainer.devices, self.stopping.elapsed, self.agent.config
        score, elo, has_opponent = -math.inf, -math.inf, self.trainer.task.spec.num_players == 2
        with devices.together():
            if devices.leads:
                self.agent.params = on_one_device(state.learner.average)
                if has_opponent:
                    match = self.agent.match(config.eval_opponent, config.eval_episodes)
                    score, elo = float(match.scores.mean()), match.elo
                else:
                    score = float(self.agent.returns(config.eval_episodes).mean())
        agreed, agreed_elo = np.asarray(devices.highest(score, elo))
        self.best.offer(state.learner.average, agreed)
        self._seconds_to_evaluate = self.stopping.elapsed - before
        return {"eval_return": float(agreed)} | (
            {"eval_elo": float(agreed_elo)} if has_opponent else {}
        )

    def _log(self, iteration: int, figures: dict[str, float], always: bool = False) -> None:
        config = self.agent.config
        if not (always or iteration == 1 or iteration % config.log_every == 0):
            return
        line: dict[str, Any] = {
            "iteration": iteration,
            "env_steps": 0
            if config.offline
            else iteration * config.self_play.envs * config.self_play.steps,
            "seconds": round(self._earlier_seconds + self.stopping.elapsed, 2),
            **figures,
        }
        total = Episodes(*np.sum(self._episodes, axis=0))
        self._episodes.clear()
        if total.finished:
            line["episode_length"] = float(total.moves / total.finished)
            if self.trainer.task.spec.num_players == 1:
                line["train_return"] = float(total.score / total.finished)
        self.metrics.log(line)
        for logger in self.loggers:
            try:
                logger(dict(line))
            except Exception as error:  # it ends the run as a signal does, on every host
                self.failure, self.stopping.interrupted = self.failure or error, True
