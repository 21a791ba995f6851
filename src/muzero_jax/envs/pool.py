"""Simulators on the host as an `Env` that compiled code can step.

It needs only `io_callback`, which every back end has. envpool's own XLA calls are not on a TPU.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import io_callback

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree, Spec, TimeStep


class Outcome(NamedTuple):
    """The fields of `TimeStep` that simulators report, as `[N]` NumPy arrays."""

    obs: PyTree
    legal: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    last: np.ndarray

    @classmethod
    def start(cls, obs: PyTree, legal: np.ndarray) -> "Outcome":
        zero = np.zeros(len(legal))
        return cls(obs, legal, zero, zero + 1, zero > 0)


class Simulators(Protocol):
    """The step after a `last` one ignores its action and starts anew, with no reward."""

    def reset(self) -> Outcome: ...
    def step(self, action: np.ndarray) -> Outcome: ...


Open = Callable[[list[int]], Simulators]
"""Makes a simulator for each seed."""


class Pool:
    """Its state lives on the host: it cannot be forked, saved or restored.

    `reset` makes new simulators, since envpool takes its seeds only then. The `Env` state is which
    episodes have just ended. Each of `groups` equal parts can be sent its actions early.
    """

    def __init__(self, spec: Spec, open_simulators: Open, size: int, groups: int = 1) -> None:
        self.spec, self.size, self.groups = spec, size, groups
        self._open = open_simulators
        self._simulators: list[Simulators] = []
        self._sent: dict[int, Future[np.ndarray]] = {}
        self._worker = ThreadPoolExecutor(1)
        number = jax.ShapeDtypeStruct((), np.float32)
        legal = jax.ShapeDtypeStruct((spec.num_actions,), np.bool_)
        self._fields, self._structure = jax.tree.flatten(
            (spec.observation, legal, number, number, jax.ShapeDtypeStruct((), np.bool_))
        )
        self._widths = [math.prod(x.shape) * x.dtype.itemsize for x in self._fields]

    def reset(self, key: Array) -> tuple[Array, TimeStep]:
        # One seed would give environment i the stream `seed + i`, shared between nearby seeds.
        seeds = jax.random.randint(key, (self.size,), 0, 2**31 - 1, jnp.int32)
        return self._call(self._reset, seeds, first=jnp.ones(self.size, bool))

    def step(self, state: Array, key: Array, action: Array) -> tuple[Array, TimeStep]:
        return self._call(self._step, action, first=state)

    def send(self, group: Array, action: Array) -> None:
        io_callback(self._send, None, jnp.append(action, group), ordered=True)

    def _reset(self, seeds: Array) -> np.ndarray:
        parts = np.split(np.asarray(seeds), self.groups)
        self._simulators = [self._open(part.tolist()) for part in parts]
        self._sent.clear()
        return np.concatenate([self._to_bytes(group.reset()) for group in self._simulators])

    def _send(self, message: Array) -> None:
        *action, group = np.asarray(message).tolist()
        self._sent[group] = self._worker.submit(self._step_group, group, np.array(action, np.int32))

    def _step(self, action: Array) -> np.ndarray:
        return np.concatenate(
            [
                self._sent.pop(i).result() if i in self._sent else self._step_group(i, part)
                for i, part in enumerate(np.asarray(action).reshape(self.groups, -1))
            ]
        )

    def _step_group(self, group: int, action: np.ndarray) -> np.ndarray:
        # envpool does not check actions, and can crash on them.
        wrong = action[(action < 0) | (action >= self.spec.num_actions)]
        if wrong.size:
            raise UsageError(f"Actions go from 0 to {self.spec.num_actions - 1}, not {wrong[0]}.")
        return self._to_bytes(self._simulators[group].step(action))

    # One array of bytes comes back because each array costs a transfer.

    def _to_bytes(self, outcome: Outcome) -> np.ndarray:
        arrays = zip(jax.tree.leaves(outcome), self._fields, strict=True)
        rows = len(outcome.last)
        return np.hstack(
            [np.ascontiguousarray(x, to.dtype).reshape(rows, -1).view(np.uint8) for x, to in arrays]
        )

    def _call(
        self, function: Callable[[Array], np.ndarray], argument: Array, first: Array
    ) -> tuple[Array, TimeStep]:
        shape = jax.ShapeDtypeStruct((self.size, sum(self._widths)), np.uint8)
        packed = io_callback(function, shape, argument, ordered=True)
        parts = lax.split(packed, self._widths, axis=1)
        arrays = [
            part.view(field.dtype).reshape(self.size, *field.shape)
            for part, field in zip(parts, self._fields, strict=True)
        ]
        obs, legal, reward, discount, last = jax.tree.unflatten(self._structure, arrays)
        return last, TimeStep(obs, legal, reward, discount, first, last, None)
