"""Self-play, the replay write and the updates, as one pure function to compile."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.acting.actor import Actor, ActorState, Episodes
from muzero_jax.agents.config import Reanalyse
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.task import Task
from muzero_jax.replay.ring import Drawn, Replay, Ring
from muzero_jax.training.config import Config
from muzero_jax.training.custom import Custom
from muzero_jax.training.learner import Learner, LearnerState
from muzero_jax.training.memory import placed


class TrainState(NamedTuple):
    """All that a run's future depends on. Keys come from the seed and the iteration."""

    iteration: Array
    learner: LearnerState
    actor: ActorState
    replay: Ring


class Report(NamedTuple):
    losses: dict[str, Array]
    episodes: Episodes
    finite: Array


@dataclasses.dataclass(frozen=True)
class Trainer:
    seed: int
    task: Task
    actor: Actor
    replay: Replay
    learner: Learner
    reanalyse: Reanalyse

    @classmethod
    def of(cls, config: Config, custom: Custom = Custom()) -> "Trainer":
        task, play = make_task(config.env, custom.env), config.self_play
        history, reanalyse = config.agent.history, config.agent.reanalyse
        agent = custom.agent(config, task, config.agent.simulations)
        target_period = reanalyse.target_period if reanalyse.share else None
        return cls(
            config.seed,
            task,
            Actor(play, task.env(play.envs, True, play.groups, history), agent),
            placed(Replay(config.replay, task.spec, play.envs, history)),
            Learner(config.learning, agent, config.schedule, target_period),
            reanalyse,
        )

    def init(self) -> TrainState:
        iteration = jnp.int32(0)
        keys = self._keys(iteration)
        learner, actor = self.learner.init(keys["init"]), self.actor.init(keys["reset"])
        return TrainState(iteration, learner, actor, self.replay.empty())

    def restart_episodes(self, state: TrainState) -> TrainState:
        """For resuming with environments that could not be saved."""
        actor = self.actor.init(self._keys(state.iteration)["reset"])
        return state._replace(actor=actor, replay=self.replay.cut(state.replay))

    def iterate(self, state: TrainState) -> tuple[TrainState, Report]:
        keys = self._keys(state.iteration)
        actor, rows, episodes = self.actor.collect(
            state.learner.average, state.actor, keys["act"], state.iteration
        )
        (learner, ring), losses = lax.scan(
            self._update,
            (state.learner, self.replay.add(state.replay, rows)),
            jax.random.split(keys["learn"], (self.learner.config.updates, 4)),
        )
        # A bad row or a bad last update would show in the loss only after it had been saved.
        watched = jax.tree.leaves((losses, learner.params, rows.value, rows.reward))
        finite = jnp.all(jnp.isfinite(jnp.concatenate([x.ravel() for x in watched])))
        report = Report(jax.tree.map(jnp.mean, losses), episodes, finite)
        return TrainState(state.iteration + 1, learner, actor, ring), report

    def _update(
        self, state: tuple[LearnerState, Ring], keys: Array
    ) -> tuple[tuple[LearnerState, Ring], dict[str, Array]]:
        learner, ring = state
        drawn = self._draw(ring, keys[:2], self.learner.progress(learner.updates))
        batch = self.replay.read(ring, drawn, self.learner.agent.window)
        if self.task.symmetries is not None and self.replay.history == 1:
            batch = batch._replace(rows=self.task.symmetries.augment(keys[2], batch.rows))
        learner, losses, errors = self.learner.learn(learner, keys[3], batch)
        return (learner, self.replay.reprioritise(ring, drawn, errors)), losses

    def _draw(self, ring: Ring, keys: Array, progress: Array) -> Drawn:
        """The samples to reanalyse, then the fresh ones."""
        size = self.learner.config.batch_size
        old = self.reanalyse.count(size)
        shares = zip(keys, (old, size - old), (None, self.reanalyse.fresh_steps), strict=True)
        parts = [self.replay.draw(ring, key, n, progress, newest) for key, n, newest in shares if n]
        return jax.tree.map(lambda *x: jnp.concatenate(x), *parts)

    def _keys(self, iteration: Array) -> dict[str, Array]:
        purposes = ("init", "reset", "act", "learn")
        keys = jax.random.split(
            jax.random.fold_in(jax.random.key(self.seed), iteration), len(purposes)
        )
        return dict(zip(purposes, keys, strict=True))
