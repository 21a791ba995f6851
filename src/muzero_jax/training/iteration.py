"""Self-play, the replay write and the updates, as one pure function to compile."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero_jax.acting.actor import Actor, ActorState, Episodes
from muzero_jax.agents.config import Reanalyse
from muzero_jax.agents.zero import ZeroAgent
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree, Step
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.task import Task
from muzero_jax.replay.ring import Drawn, Replay, Ring
from muzero_jax.training.config import Config
from muzero_jax.training.custom import Custom
from muzero_jax.training.hardware.devices import BY_COLUMN, BY_ROW, WHOLE, Devices
from muzero_jax.training.hardware.memory import placed
from muzero_jax.training.learner import Learner, LearnerState


class TrainState(NamedTuple):
    """All that a run's future depends on. Keys come from the seed and the iteration."""

    iteration: Array
    seed: Array  # here and not in the program, so that seeds share a compilation
    learner: LearnerState
    actor: ActorState
    replay: Ring
    champion: PyTree = None  # the weights that self-play has, behind a gate


class Report(NamedTuple):
    losses: dict[str, Array]
    episodes: Episodes
    finite: Array


# The learner is the same on every device. Each has its own environments and their replay.
_RING: Any = Ring._make([BY_COLUMN, BY_COLUMN, WHOLE, WHOLE])
_LAYOUT: Any = TrainState._make([WHOLE, WHOLE, WHOLE, BY_ROW, _RING, WHOLE])


@dataclasses.dataclass(frozen=True, eq=False)
class Trainer:
    """Its public methods are over all devices. Its parts, and its private methods, are over one."""

    devices: Devices
    task: Task
    actor: Actor
    replay: Replay
    learner: Learner
    batch_size: int
    reanalyse: Reanalyse
    gated: bool
    offline: bool

    @classmethod
    def of(
        cls, config: Config, custom: Custom = Custom(), devices: Devices | None = None
    ) -> Trainer:
        devices, play = devices or Devices.of(), config.self_play
        envs, shards = devices.share("self_play.envs", play.envs), devices.shards
        if envs % play.groups:
            raise UsageError(f"A device's {envs} environments cannot make {play.groups} groups.")
        batch_size = devices.share("learning.batch_size", config.learning.batch_size)
        task = make_task(config.env, custom.env)
        history, reanalyse = config.agent.history, config.agent.reanalyse
        agent = custom.agent(config, task, config.agent.simulations)
        if isinstance(agent, ZeroAgent) and not agent.config.clip_rewards:
            agent.support.check_holds(task.largest_reward, task.name)
        return cls(
            devices,
            task,
            Actor(play, task.env(envs, True, play.groups, history, shards), agent, shards),
            placed(Replay(config.replay, task.spec, envs, history, shards)),
            Learner(config.learning, agent, config.schedule, config.agent.target_period, shards),
            batch_size,
            reanalyse,
            gated=config.gate.every is not None,
            offline=bool(config.offline),
        )

    @functools.cached_property
    def shapes(self) -> TrainState:
        return self.devices.place(_LAYOUT, jax.eval_shape(self.init, np.int32(0)))

    def init(self, seed: Array, params: PyTree = None) -> TrainState:
        return self._on_each(lambda x: self._init(*x), WHOLE, _LAYOUT)((seed, params))

    def store(self, state: TrainState, rows: Step) -> TrainState:
        """Adds `[environments, time]` rows that were played elsewhere to replay."""
        add = self._on_each(lambda x: self.replay.add(*x), (_RING, BY_ROW), _RING)
        return state._replace(replay=add((state.replay, rows)))

    def restart_episodes(self, state: TrainState) -> TrainState:
        """For resuming with environments that could not be saved."""
        return self._on_each(self._restart_episodes, _LAYOUT, _LAYOUT)(state)

    def iterate(self, state: TrainState) -> tuple[TrainState, Report]:
        return self._on_each(self._iterate, _LAYOUT, (_LAYOUT, WHOLE))(state)

    def _on_each(self, function: Callable[..., Any], given: Any, made: Any) -> Callable[..., Any]:
        # pgx's loops do not say which values vary between devices, so that cannot be checked.
        mesh = self.devices.mesh
        return jax.shard_map(
            function, mesh=mesh, in_specs=(given,), out_specs=made, check_vma=False
        )

    def _init(self, seed: Array, params: PyTree) -> TrainState:
        iteration = jnp.int32(0)
        actor = self.actor.init(self._keys(seed, iteration)["reset"])
        learner = self.learner.starting_from(
            params or self.learner.agent.init(jax.random.key(seed))
        )
        champion = learner.average if self.gated else None
        return TrainState(iteration, seed, learner, actor, self.replay.empty(), champion)

    def _restart_episodes(self, state: TrainState) -> TrainState:
        actor = self.actor.init(self._keys(state.seed, state.iteration)["reset"])
        return state._replace(actor=actor, replay=self.replay.cut(state.replay))

    def _iterate(self, state: TrainState) -> tuple[TrainState, Report]:
        keys, shards = self._keys(state.seed, state.iteration), self.devices.shards
        actor, ring, played = state.actor, state.replay, []
        episodes = Episodes(*jnp.zeros(len(Episodes._fields)))
        if not self.offline:
            params = state.champion if self.gated else state.learner.average
            actor, rows, episodes = self.actor.collect(params, actor, keys["act"], state.iteration)
            ring, played = self.replay.add(ring, rows), [rows.value, rows.reward]
        (learner, ring), losses = lax.scan(
            self._update,
            (state.learner, ring),
            jax.random.split(keys["learn"], (self.learner.config.updates, 4)),
        )
        # A bad row or a bad last update would show in the loss only after it had been saved.
        watched = jax.tree.leaves((losses, learner.params, played))
        broken = jnp.sum(~jnp.isfinite(jnp.concatenate([x.ravel() for x in watched])))
        losses = shards.mean(jax.tree.map(jnp.mean, losses))
        if self.actor.resigning:
            losses["resign_below"] = self.actor.resigning.threshold(actor.watch)
        report = Report(losses, shards.sum(episodes), shards.sum(broken) == 0)
        return TrainState(
            state.iteration + 1, state.seed, learner, actor, ring, state.champion
        ), report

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
        size, old = self.batch_size, self.reanalyse.count(self.batch_size)
        shares = zip(keys, (old, size - old), (None, self.reanalyse.fresh_steps), strict=True)
        parts = [self.replay.draw(ring, key, n, progress, newest) for key, n, newest in shares if n]
        return self.replay.together(parts)

    def _keys(self, seed: Array, iteration: Array) -> dict[str, Array]:
        purposes = ("reset", "act", "learn")
        key = jax.random.fold_in(jax.random.key(seed), iteration)
        keys = jax.random.split(jax.random.fold_in(key, self.devices.shards.index()), len(purposes))
        return dict(zip(purposes, keys, strict=True))
