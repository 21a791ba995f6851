"""Where the `[time, environment]` arrays of replay live."""

import functools
import threading
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import io_callback

from muzero_jax.core.sharding import Shards
from muzero_jax.core.types import PyTree

Fields = dict[str, PyTree]


class Store(Protocol):
    """`held` is the part of a store that is in the training state."""

    def empty(self) -> Fields: ...
    def write(self, held: Fields, times: Array, rows: Fields) -> Fields: ...
    def read(self, held: Fields, times: dict[str, Array], envs: Array) -> Fields: ...


def _gather(arrays: Fields, times: dict[str, Array], envs: Array) -> Fields:
    return {
        name: jax.tree.map(lambda x, at=at: x[at, envs], arrays[name]) for name, at in times.items()
    }


class OnDevice:
    def __init__(self, shapes: Fields) -> None:
        self.shapes = shapes

    def empty(self) -> Fields:
        return jax.tree.map(jnp.zeros_like, self.shapes)

    def write(self, held: Fields, times: Array, rows: Fields) -> Fields:
        return held | jax.tree.map(
            lambda new, old: old.at[times].set(new, unique_indices=True),
            rows,
            {name: held[name] for name in rows},
        )

    def read(self, held: Fields, times: dict[str, Array], envs: Array) -> Fields:
        return _gather(held, times, envs)


class OnHost:
    """NumPy arrays, which compiled code reaches through ordered callbacks.

    The environments of this process's devices lie side by side in them.
    """

    def __init__(self, shapes: Fields, shards: Shards) -> None:
        self.shapes, self._shards, self._envs = shapes, shards, shapes["last"].shape[1]
        self._allocating = threading.Lock()  # devices write at once, and the first allocates

    def shapes_of(self, devices: int) -> Fields:
        return jax.tree.map(
            lambda x: x.update(shape=(len(x), devices * self._envs, *x.shape[2:])), self.shapes
        )

    @functools.cached_property
    def arrays(self) -> Fields:
        return jax.tree.map(
            lambda x: np.zeros(x.shape, x.dtype), self.shapes_of(self._shards.local)
        )

    def empty(self) -> Fields:
        return {}

    def write(self, held: Fields, times: Array, rows: Fields) -> Fields:
        io_callback(self._write, None, times, self._first_env(), rows, ordered=True)
        return held

    def read(self, held: Fields, times: dict[str, Array], envs: Array) -> Fields:
        shapes = jax.eval_shape(_gather, self.shapes, times, envs)
        return io_callback(self._read, shapes, times, self._first_env() + envs, ordered=True)

    def _first_env(self) -> Array:
        return self._shards.local_index() * self._envs

    def _write(self, times: Array, first_env: Array, rows: Fields) -> None:
        with self._allocating:
            stored = jax.tree.leaves({name: self.arrays[name] for name in rows})
        envs = slice(int(first_env), int(first_env) + self._envs)
        for array, new in zip(stored, jax.tree.leaves(rows), strict=True):
            array[np.asarray(times), envs] = np.asarray(new)

    def _read(self, times: dict[str, Array], envs: Array) -> Fields:
        return _gather(self.arrays, *jax.tree.map(np.asarray, (times, envs)))
