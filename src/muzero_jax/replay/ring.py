"""A ring of past steps that compiled code updates in place."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from muzero_jax.core import history
from muzero_jax.core.actions import inverse_cdf
from muzero_jax.core.sharding import Shards
from muzero_jax.core.types import Batch, Spec, Step
from muzero_jax.replay.config import Memory
from muzero_jax.replay.packing import Packing
from muzero_jax.replay.priorities import draw
from muzero_jax.replay.stores import Fields, OnDevice, OnHost, Store

_LEAST_ERROR = 1e-6  # so that every row can be drawn


class Ring(NamedTuple):
    rows: Fields  # `Step`'s fields, packed, as [time, environment]; empty if the host has them
    priority: Array | None  # [time, environment], already raised to its power
    head: Array  # where the next row goes
    filled: Array


class Drawn(NamedTuple):
    """Where `[B]` windows start."""

    env: Array
    age: Array  # in rows; the newest has 0
    weight: Array


@dataclasses.dataclass(frozen=True)
class Replay:
    config: Memory
    spec: Spec  # of single frames
    envs: int  # on each device
    history: int = 1  # frames in an observation
    shards: Shards = Shards()

    @property
    def shapes(self) -> Fields:
        def column(dtype: DTypeLike, *shape: int) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((self.config.steps, self.envs, *shape), dtype)

        rows = dict.fromkeys(Step._fields, column(jnp.float32)) | {
            "obs": jax.tree.map(lambda x: column(x.dtype, *x.shape), self.spec.observation),
            "legal": column(bool, self.spec.num_actions),
            "policy": column(jnp.float32, self.spec.num_actions),
            "last": column(bool),
            "action": column(jnp.int32, *self.spec.action_shape),
        }
        return jax.eval_shape(Packing(self.spec).pack, rows)

    @functools.cached_property
    def store(self) -> Store:
        on_host = self.config.location == "host"
        return OnHost(self.shapes, self.shards) if on_host else OnDevice(self.shapes)

    def empty(self) -> Ring:
        shape = (self.config.steps, self.envs)
        priority = jnp.zeros(shape, jnp.float32) if self.config.priority else None
        return Ring(self.store.empty(), priority, jnp.int32(0), jnp.int32(0))

    def add(self, ring: Ring, rows: Step) -> Ring:
        """Appends `[E, T]` rows, with T at most the capacity. They get the highest priority."""
        capacity, count = self.config.steps, rows.last.shape[1]
        times = (ring.head + jnp.arange(count, dtype=jnp.int32)) % capacity
        by_time = jax.tree.map(lambda x: x.swapaxes(0, 1), rows._asdict())
        priority = ring.priority
        if priority is not None:
            priority = priority.at[times].set(jnp.where(ring.filled > 0, jnp.max(priority), 1))
        return Ring(
            self.store.write(ring.rows, times, Packing(self.spec).pack(by_time)),
            priority,
            (ring.head + count) % capacity,
            jnp.minimum(ring.filled + count, capacity),
        )

    def cut(self, ring: Ring) -> Ring:
        """Truncates every episode at its newest row, for when the environments start afresh."""
        last = {"last": jnp.ones((1, self.envs), bool)}
        return ring._replace(rows=self.store.write(ring.rows, self._time(ring, 0)[None], last))

    def draw(
        self, ring: Ring, key: Array, count: int, progress: Array | float, newest: int | None = None
    ) -> Drawn:
        """From all rows, or the `newest` steps. `progress` is the share of the schedule done."""
        # The newest row has no outcome yet, and the oldest have lost the frames before them.
        oldest = jnp.clip(ring.filled - 1, 1, self.config.steps - 1 - self._lead)
        if newest is not None:
            oldest = jnp.minimum(oldest, -(-newest // self._all_envs))
        if ring.priority is None:
            env, age = jax.random.bits(key, (2, count), jnp.uint32)
            env, age = env % self.envs, 1 + age % oldest.astype(jnp.uint32)
            return Drawn(env.astype(jnp.int32), age.astype(jnp.int32), jnp.ones(count, jnp.float32))
        ages = self._time(ring, jnp.arange(self.config.steps, dtype=jnp.int32))  # its own inverse
        usable = (ages >= 1) & (ages <= oldest)
        by_time = jnp.where(usable, jnp.sum(ring.priority, axis=1), 0)  # the one pass over all
        time_key, env_key = jax.random.split(key)
        time = draw(time_key, by_time, count)
        env = inverse_cdf(jax.random.uniform(env_key, (count, 1)), ring.priority[time])
        start, end = self.config.correction
        power = start + (end - start) * jnp.minimum(progress, 1)
        mean = jnp.sum(by_time) / (oldest * self.envs)
        return Drawn(env, ages[time], (mean / ring.priority[time, env]) ** power)

    def together(self, parts: list[Drawn]) -> Drawn:
        """One batch, whose largest weight over all devices is 1."""
        drawn = jax.tree.map(lambda *x: jnp.concatenate(x), *parts)
        if not self.config.priority:
            return drawn
        return drawn._replace(weight=drawn.weight / self.shards.max(jnp.max(drawn.weight)))

    def read(self, ring: Ring, drawn: Drawn, window: dict[str, int]) -> Batch:
        """`[B, window[field]]` runs of rows.

        The newest row counts as `last`, as at a time limit: a window that reaches it bootstraps
        there, and never runs on into the oldest rows.
        """
        lead = self._lead
        spans = {name: (0, length) for name, length in window.items()}
        if lead:
            for name in ("obs", "action", "last"):
                spans[name] = (-lead, max(window[name], window["obs"]))
        ages = {
            name: jnp.maximum(drawn.age[:, None] - jnp.arange(*span, dtype=jnp.int32)[None], 0)
            for name, span in spans.items()
        }
        times = {name: self._time(ring, age) for name, age in ages.items()}
        rows = Packing(self.spec).unpack(self.store.read(ring.rows, times, drawn.env[:, None]))
        rows["last"] |= (ages["last"] == 0) | (ages["last"] >= ring.filled)
        if lead:
            stop = lead + window["obs"]
            frames = jax.tree.map(lambda x: x[:, :stop], rows["obs"])
            rows["obs"] = history.rebuild(
                frames, rows["action"][:, :stop], rows["last"][:, :stop], lead
            )
            for name in ("action", "last"):
                rows[name] = rows[name][:, lead : lead + window[name]]
        return Batch(Step(**rows), drawn.age * self._all_envs, drawn.weight)

    def reprioritise(self, ring: Ring, drawn: Drawn, error: Array) -> Ring:
        if ring.priority is None:
            return ring
        at = self._time(ring, drawn.age), drawn.env
        new = (error + _LEAST_ERROR) ** self.config.priority
        # Of a row drawn twice, `set` alone would keep either value, and runs could not be repeated.
        return ring._replace(priority=ring.priority.at[at].set(0).at[at].max(new))

    @property
    def _all_envs(self) -> int:
        return self.envs * self.shards.count

    @property
    def _lead(self) -> int:
        """Rows before a window that its first observation is made from."""
        return self.history if self.history > 1 else 0

    def _time(self, ring: Ring, age: Array | int) -> Array:
        return (ring.head - 1 - age) % self.config.steps
