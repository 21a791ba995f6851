import dataclasses
import functools
import json
import sys
from pathlib import Path
from typing import Literal

import tyro

from muzero_jax.cli.flags import parse
from muzero_jax.core.errors import UsageError


@dataclasses.dataclass
class Options:
    """Time the search beside mctx's. For one core's figures, run it under `taskset -c 0`."""

    subject: tyro.conf.Positional[Literal["search"]]
    suites: tuple[Literal["grid", "near", "small", "deep", "self-play"], ...] = (
        "grid",
        "deep",
        "self-play",
    )
    """The reference grid, shapes near it, small searches, deep trees, steps of self-play."""
    out: str = "runs/bench"
    """The folder for search.json and search.png."""
    seconds: float = 1.0
    """How long each side of each workload is timed."""
    compiles: int = 1
    """How often each side is compiled, for the median of its compile time."""
    json: bool = False
    """Print the JSON, and send the table to standard error."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "bench", arguments)
    if not 0 < options.seconds <= 3600:
        raise UsageError(f"--seconds must be above 0 and at most 3600, not {options.seconds}.")
    if not 1 <= options.compiles <= 100:
        raise UsageError(f"--compiles must be from 1 to 100, not {options.compiles}.")
    try:
        Path(options.out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot write to {options.out}: {error.strerror}. Choose another --out."
        ) from None

    from muzero_jax.bench.report import SUITES, bench_search, summary

    show = functools.partial(print, file=sys.stderr if options.json else sys.stdout, flush=True)
    suites = {str(name): SUITES[name]() for name in options.suites}
    results = bench_search(suites, options.out, options.seconds, show, options.compiles)
    if options.json:
        print(json.dumps(summary(results)))
