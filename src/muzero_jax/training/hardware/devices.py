"""The devices of a run, and how its processes agree."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from muzero_jax.core.errors import UsageError
from muzero_jax.core.sharding import AXIS, Shards
from muzero_jax.core.types import PyTree

WHOLE, BY_ROW, BY_COLUMN = PartitionSpec(), PartitionSpec(AXIS), PartitionSpec(None, AXIS)


@dataclasses.dataclass(frozen=True)
class Devices:
    mesh: Mesh

    @classmethod
    def of(cls, per_process: int | None = None) -> Devices:
        """Every device, or the first few of each process."""
        hosts = [jax.local_devices(index) for index in range(jax.process_count())]
        if per_process is not None and not 1 <= per_process <= len(hosts[0]):
            raise UsageError(f"devices must be from 1 to {len(hosts[0])}, not {per_process}.")
        return cls(Mesh(np.ravel([local[:per_process] for local in hosts]), (AXIS,)))

    @classmethod
    def of_hosts(cls) -> Devices:
        """A CPU device for each process, in the order of their accelerators, which may differ."""
        indices = np.ravel(multihost_utils.process_allgather(np.int32(jax.process_index("cpu"))))
        return cls(Mesh(np.array([jax.local_devices(int(i), "cpu")[0] for i in indices]), (AXIS,)))

    @property
    def shards(self) -> Shards:
        return Shards(self.mesh.size, self.mesh.size // jax.process_count())

    @property
    def leads(self) -> bool:
        """Whether this is the process that writes logs."""
        return jax.process_index() == 0

    def share(self, name: str, total: int) -> int:
        if total % self.mesh.size:
            raise UsageError(
                f"{name} is {total}, which {self.mesh.size} devices cannot share equally. "
                "Make it a multiple of that, or use fewer devices."
            )
        return total // self.mesh.size

    def place(self, specs: PyTree, shapes: PyTree) -> PyTree:
        """`shapes` with shardings, from a prefix of their tree."""

        def placed(spec: PartitionSpec, x: Any) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=NamedSharding(self.mesh, spec))

        return jax.tree.map(
            lambda s, part: jax.tree.map(functools.partial(placed, s), part), specs, shapes
        )

    def everywhere(self, number: np.generic) -> Array:
        """A number that every process has, on every device."""
        sharding = NamedSharding(self.mesh, WHOLE)
        return jax.make_array_from_callback((), sharding, lambda _: np.asarray(number))

    def highest(self, *numbers: float) -> Array:
        """The highest of each over the processes. All must ask; none waits until it reads."""
        rows = np.tile(np.array(numbers, np.float32), (self.shards.local, 1))
        return _highest(
            jax.make_array_from_process_local_data(NamedSharding(self.mesh, BY_ROW), rows)
        )

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """All processes leave the block at once, and all with an error if one has one."""
        try:
            yield
        except Exception:
            self.highest(True).block_until_ready()
            raise
        if np.asarray(self.highest(False))[0]:
            raise UsageError("Another process of this run has stopped. Its message says why.")


@jax.jit
def _highest(rows: Array) -> Array:
    return jnp.max(rows, axis=0)


def on_one_device(replicated: PyTree) -> PyTree:
    return jax.tree.map(lambda x: x.addressable_data(0), replicated)
