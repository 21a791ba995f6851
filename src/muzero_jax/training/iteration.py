"""Self-play, the replay write and the updates, as one pure function to compile."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.acting.actor import Actor, ActorState, Episodes
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.types import Step
from muzero_jax.envs.task import Task, make_task
from muzero_jax.replay.ring import Ring
from muzero_jax.search import Search
from muzero_jax.training.config import Config
from muzero_jax.training.learner import Learner, LearnerState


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
    learner: Learner

    @classmethod
    def of(cls, config: Config, search: Search | None = None) -> "Trainer":
        task = make_task(config.env)
        agent = ZeroAgent(config.agent, task.spec, task.game, config.agent.simulations, search)
        actor = Actor(config.self_play, task.env(config.self_play.envs, training=True), agent)
        return cls(config.seed, task, actor, Learner(config.learning, agent, config.schedule))

    def init(self) -> TrainState:
        iteration = jnp.int32(0)
        keys = self._keys(iteration)
        actor = self.actor.init(keys["reset"])
        step = actor.step
        policy = jnp.zeros(step.legal.shape, jnp.float32)
        row = Step(
            step.obs,
            step.legal,
            step.last,
            actor.moves,
            policy,
            step.reward,
            step.reward,
            step.discount,
        )
        replay = Ring.empty(row, self.learner.config.replay_steps)
        return TrainState(iteration, self.learner.init(keys["init"]), actor, replay)

    def restart_episodes(self, state: TrainState) -> TrainState:
        """For resuming with environments that could not be saved."""
        actor = self.actor.init(self._keys(state.iteration)["reset"])
        return state._replace(actor=actor, replay=state.replay.cut())

    def iterate(self, state: TrainState) -> tuple[TrainState, Report]:
        keys, config = self._keys(state.iteration), self.learner.config
        actor, rows, episodes = self.actor.collect(
            state.learner.average, state.actor, keys["act"], state.iteration
        )
        replay = state.replay.add(rows)

        def update(learner: LearnerState, keys: Array) -> tuple[LearnerState, dict[str, Array]]:
            batch = replay.sample(keys[0], config.batch_size, self.learner.agent.window)
            if self.task.symmetries is not None:
                batch = self.task.symmetries.augment(keys[1], batch)
            return self.learner.learn(learner, keys[2], batch)

        learner, losses = lax.scan(
            update, state.learner, jax.random.split(keys["learn"], (config.updates, 3))
        )
        # A bad row or a bad last update would show in the loss only after it had been saved.
        watched = jax.tree.leaves((losses, learner.params, rows.value, rows.reward))
        finite = jnp.all(jnp.isfinite(jnp.concatenate([x.ravel() for x in watched])))
        report = Report(jax.tree.map(jnp.mean, losses), episodes, finite)
        return TrainState(state.iteration + 1, learner, actor, replay), report

    def _keys(self, iteration: Array) -> dict[str, Array]:
        purposes = ("init", "reset", "act", "learn")
        keys = jax.random.split(
            jax.random.fold_in(jax.random.key(self.seed), iteration), len(purposes)
        )
        return dict(zip(purposes, keys, strict=True))
