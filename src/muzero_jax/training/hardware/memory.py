"""Whether a run fits, and where its replay goes."""

import dataclasses
import math

import jax

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree
from muzero_jax.replay.ring import Replay

_REPLAY_SHARE = 0.5  # of a device, which also holds the trees and the activations


def size_of(shapes: PyTree) -> int:
    """In bytes, on each device."""

    def size(x: jax.ShapeDtypeStruct) -> int:
        return (
            math.prod(x.sharding.shard_shape(x.shape) if x.sharding else x.shape) * x.dtype.itemsize
        )

    return sum(map(size, jax.tree.leaves(shapes)))


def device_bytes() -> int | None:
    """None where the device is the host's own processor."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")


def placed(replay: Replay) -> Replay:
    if replay.config.location != "auto":
        return replay
    outgrown = size_of(replay.shapes) > _REPLAY_SHARE * (device_bytes() or math.inf)
    config = dataclasses.replace(replay.config, location="host" if outgrown else "device")
    return dataclasses.replace(replay, config=config)


def check_fits(replay: Replay, state: PyTree, working_bytes: int = 0) -> None:
    import psutil

    local = replay.shards.local
    rows = local * size_of(replay.shapes)
    # Saving and restoring pass a copy of the rows through the host.
    on_host = 2 * rows if replay.config.location == "host" else rows
    on_device = size_of(state) + working_bytes
    host, device = psutil.virtual_memory().total, device_bytes()
    budgets = [("host", on_host + local * on_device, host)]
    if device is not None:
        budgets = [("host", on_host, host), ("device", on_device, device)]
    for place, needed, limit in budgets:
        if needed > limit:
            raise UsageError(
                f"This run needs {needed / 1e9:,.1f} GB on the {place}, which has "
                f"{limit / 1e9:,.1f} GB. Replay takes {rows / 1e9:,.1f} GB a host, and as much "
                "again to save. Lower "
                "replay.steps, self_play.envs, learning.batch_size or agent.network.width."
            )
