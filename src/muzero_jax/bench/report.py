"""Runs suites of workloads, and writes a table, JSON and a plot."""

import dataclasses
import json
import os
import platform
import statistics
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import jax
import mctx

from muzero_jax.bench.measure import Result, Workload, measure
from muzero_jax.bench.self_play import self_play_workloads
from muzero_jax.bench.workloads import (
    DEEP_TREES,
    NEAR_GRID,
    REFERENCE_GRID,
    SMALL_SEARCHES,
    toy_workloads,
)

SUITES: dict[str, Callable[[], Iterable[Workload]]] = {
    "grid": lambda: toy_workloads(REFERENCE_GRID),
    "near": lambda: toy_workloads(NEAR_GRID),
    "small": lambda: toy_workloads(SMALL_SEARCHES),
    "deep": lambda: toy_workloads(DEEP_TREES, peak=0.99),
    "self-play": self_play_workloads,
}
_COLUMNS = (
    "k sims/s",
    "mctx",
    "ratio",
    "of ceiling",
    "compile s",
    "mctx",
    "memory MB",
    "mctx",
    "agreement",
)


def bench_search(
    suites: Mapping[str, Iterable[Workload]],
    out: str | os.PathLike[str] | None = None,
    seconds: float = 1.0,
    show: Callable[[str], None] = print,
    compiles: int = 1,
) -> dict[str, list[Result]]:
    """Measures each workload and shows its row. In `out` it writes search.json and search.png."""
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
    results: dict[str, list[Result]] = {}
    for suite, workloads in suites.items():
        show(_row(suite, _COLUMNS))
        results[suite] = []
        for workload in workloads:
            results[suite].append(measure(workload, seconds, compiles))
            show(_row(workload.name, _cells(results[suite][-1])))
        show(_row("geometric mean", ("", "", f"{_mean_speedup(results[suite]):.1f}")) + "\n")
    if out is not None:
        Path(out, "search.json").write_text(json.dumps(summary(results), indent=2) + "\n")
        _plot([result for suite in results.values() for result in suite], Path(out, "search.png"))
    return results


def summary(results: Mapping[str, list[Result]]) -> dict[str, object]:
    return {
        "jax": jax.__version__,
        "mctx": mctx.__version__,
        "device": jax.devices()[0].device_kind,
        "machine": platform.machine(),
        "suites": {
            name: {
                "mean_speedup": _mean_speedup(rows),
                "results": list(map(dataclasses.asdict, rows)),
            }
            for name, rows in results.items()
        },
    }


def _mean_speedup(results: list[Result]) -> float:
    return statistics.geometric_mean(result.speedup for result in results)


def _row(name: str, cells: Iterable[str]) -> str:
    return f"{name:30}" + "".join(f"{cell:>11}" for cell in cells)


def _cells(result: Result) -> tuple[str, ...]:
    return (
        f"{result.simulations_per_second / 1e3:.4g}",
        f"{result.mctx_simulations_per_second / 1e3:.4g}",
        f"{result.speedup:.1f}",
        f"{result.share_of_ceiling:.0%}",
        f"{result.compile_seconds:.1f}",
        f"{result.mctx_compile_seconds:.1f}",
        f"{result.memory_bytes / 1e6:.2f}",
        f"{result.mctx_memory_bytes / 1e6:.2f}",
        f"{result.agreement:.1%}",
    )


def _plot(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 1 + 0.25 * len(results)), layout="constrained")
    axes = figure.subplots()
    speedups = [result.speedup for result in results]
    bars = axes.barh(range(len(results)), [speedup - 1 for speedup in speedups], left=1)
    axes.bar_label(bars, [f"{speedup:.1f}x" for speedup in speedups], padding=3, fontsize=8)
    axes.set_yticks(
        range(len(results)), [result.name for result in results], fontsize=8, parse_math=False
    )
    axes.set(
        xscale="log",
        xlim=(min(1, *speedups), 2 * max(1, *speedups)),
        ylim=(len(results) - 0.4, -0.6),
    )
    axes.set_xlabel(f"Speed relative to mctx (JAX {jax.__version__}, {jax.default_backend()})")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
