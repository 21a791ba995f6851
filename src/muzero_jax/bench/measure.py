"""Compiles and times one workload: ours, mctx's, and the model alone."""

import contextlib
import dataclasses
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.compilation_cache import compilation_cache

_ROUNDS = 5


@dataclasses.dataclass(frozen=True)
class Workload:
    """Functions of `arguments` that do the same job. Ours and mctx's return visit counts first."""

    name: str
    simulations: int  # in one call, over the whole batch
    arguments: tuple[Any, ...]
    ours: Callable[..., Any]
    mctx: Callable[..., Any]
    model_alone: Callable[..., Any]  # the same model calls with no tree: the ceiling
    comparable: tuple[Any, ...] | None = None  # arguments under which both must search alike


@dataclasses.dataclass(frozen=True)
class Result:
    name: str
    simulations_per_second: float
    mctx_simulations_per_second: float
    speedup: float
    share_of_ceiling: float
    compile_seconds: float
    mctx_compile_seconds: float
    memory_bytes: int  # XLA's temporary and output buffers
    mctx_memory_bytes: int
    agreement: float  # the share of roots with mctx's visit counts


class _Compiled(NamedTuple):
    call: Callable[..., Any]
    seconds: float
    memory: int


def measure(workload: Workload, seconds: float = 1.0, compiles: int = 1) -> Result:
    """Each side runs for about `seconds`, in turns, so that a busy machine slows all alike.

    The two searches are also compiled in turns, `compiles` times each. Medians count.
    """
    if compiles < 1:
        raise ValueError(f"compiles must be at least 1, not {compiles}")
    searches = (workload.ours, workload.mctx)
    turns = [[_compile(side, workload.arguments) for side in searches] for _ in range(compiles)]
    ours, theirs = (
        side[0]._replace(seconds=statistics.median(each.seconds for each in side))
        for side in zip(*turns, strict=True)
    )
    alone = _compile(workload.model_alone, workload.arguments)
    comparable = workload.comparable or workload.arguments
    counts = [np.asarray(side.call(*comparable)[0]) for side in (ours, theirs)]

    times: list[list[float]] = [[], [], []]
    for turn in range(1, _ROUNDS + 1):
        for side, taken in zip((ours, theirs, alone), times, strict=True):
            while sum(taken) < seconds * turn / _ROUNDS or len(taken) < min(turn, 3):
                start = time.perf_counter()
                jax.block_until_ready(side.call(*workload.arguments))
                taken.append(time.perf_counter() - start)
    our_time, their_time, model_time = map(statistics.median, times)
    return Result(
        name=workload.name,
        simulations_per_second=workload.simulations / our_time,
        mctx_simulations_per_second=workload.simulations / their_time,
        speedup=their_time / our_time,
        share_of_ceiling=model_time / our_time,
        compile_seconds=ours.seconds,
        mctx_compile_seconds=theirs.seconds,
        memory_bytes=ours.memory,
        mctx_memory_bytes=theirs.memory,
        agreement=float(np.mean(np.all(counts[0] == counts[1], axis=-1))),
    )


@contextlib.contextmanager
def _without_the_cache_on_disk() -> Iterator[None]:
    enabled = jax.config.values["jax_enable_compilation_cache"]
    jax.config.update("jax_enable_compilation_cache", False)
    compilation_cache.reset_cache()  # JAX remembers whether it uses one
    try:
        yield
    finally:
        jax.config.update("jax_enable_compilation_cache", enabled)
        compilation_cache.reset_cache()


def _compile(function: Callable[..., Any], arguments: tuple[Any, ...]) -> _Compiled:
    jax.clear_caches()  # or whoever goes second would reuse the first one's traces
    with _without_the_cache_on_disk():
        start = time.perf_counter()
        compiled = jax.jit(function).lower(*arguments).compile()
        seconds = time.perf_counter() - start
    memory: Any = compiled.memory_analysis()
    return _Compiled(compiled, seconds, memory.temp_size_in_bytes + memory.output_size_in_bytes)
