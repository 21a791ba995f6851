"""Simulators on the host as an `Env` that compiled code can step.

It needs only `io_callback`, which every back end has. envpool's own XLA calls are not on a TPU.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import io_callback

from muzero_jax.core.errors import UsageError
from muzero_jax.core.sharding import Shards
from muzero_jax.core.types import PyTree, Spec, TimeStep


class Outcome(NamedTuple):
    """The fields of `TimeStep` that simulators report, as `[N]` NumPy arrays."""

    obs: PyTree
    legal: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    last: np.ndarray

    @classmethod
    def start(cls, obs: PyTree, legal: np.ndarray) -> Outcome:
        zero = np.zeros(len(legal))
        return cls(obs, legal, zero, zero + 1, zero > 0)


class Simulators(Protocol):
    """The step after a `last` one ignores its action and starts anew, with no reward."""

    def reset(self) -> Outcome: ...
    def step(self, action: np.ndarray) -> Outcome: ...


Open = Callable[..., Any]
"""Makes `Simulators` from a list of seeds. With `render=True`, `render()` gives RGB images."""


class Pool:
    """Its state lives on the host: it cannot be forked, saved or restored.

    `reset` makes new simulators, since envpool takes its seeds only then. The `Env` state is which
    episodes have just ended. Each of `groups` equal parts can be sent its actions early. Each
    device has `size` simulators of its own.
    """

    def __init__(
        self,
        spec: Spec,
        open_simulators: Open,
        size: int,
        groups: int = 1,
        shards: Shards = Shards(),
    ) -> None:
        self.spec, self.size, self.groups = spec, size, groups
        self._open, self._shards = open_simulators, shards
        # By this process's device, and group.
        self._simulators: dict[tuple[int, int], Simulators] = {}
        self._sent: dict[tuple[int, int], Future[np.ndarray]] = {}
        self._worker = ThreadPoolExecutor(shards.local)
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
        io_callback(self._send, None, self._addressed(jnp.append(group, action)), ordered=True)

    def _addressed(self, numbers: Array) -> Array:
        return jnp.append(self._shards.local_index(), numbers).astype(jnp.int32)

    def _by_group(self, message: Array) -> list[tuple[tuple[int, int], np.ndarray]]:
        numbers = np.asarray(message)
        parts = numbers[1:].reshape(self.groups, -1)
        return [((int(numbers[0]), group), part) for group, part in enumerate(parts)]

    def _reset(self, message: Array) -> np.ndarray:
        outcomes = []
        for place, seeds in self._by_group(message):
            self._simulators[place] = self._open(seeds.tolist())
            outcomes.append(self._to_bytes(self._simulators[place].reset()))
        return np.concatenate(outcomes)

    def _send(self, message: Array) -> None:
        numbers = np.array(message)
        place = int(numbers[0]), int(numbers[1])
        self._sent[place] = self._worker.submit(self._step_group, place, numbers[2:])

    def _step(self, message: Array) -> np.ndarray:
        return np.concatenate(
            [
                self._sent.pop(at).result() if at in self._sent else self._step_group(at, action)
                for at, action in self._by_group(message)
            ]
        )

    def _step_group(self, place: tuple[int, int], action: np.ndarray) -> np.ndarray:
        # envpool does not check actions, and can crash on them.
        action = action.reshape(-1, *self.spec.action_shape)
        highest = np.subtract(self.spec.factors or self.spec.num_actions, 1)
        wrong = action[(action < 0) | (action > highest)]
        if wrong.size:
            raise UsageError(f"Actions go from 0 to {highest}, not {wrong[0]}.")
        return self._to_bytes(self._simulators[place].step(action))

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
        packed = io_callback(function, shape, self._addressed(argument), ordered=True)
        parts = lax.split(packed, self._widths, axis=1)
        arrays = [
            part.view(field.dtype).reshape(self.size, *field.shape)
            for part, field in zip(parts, self._fields, strict=True)
        ]
        obs, legal, reward, discount, last = jax.tree.unflatten(self._structure, arrays)
        return last, TimeStep(obs, legal, reward, discount, first, last, None)
