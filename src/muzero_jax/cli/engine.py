"""What `gtp`, `uci` and `usi` share: their flags, and loading while the GUI says hello."""

import dataclasses
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import tyro

from muzero_jax.acting.config import MAX_SIMULATIONS
from muzero_jax.cli.flags import parse
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.config import Board
from muzero_jax.play.engines.budget import Budget
from muzero_jax.play.engines.console import Console
from muzero_jax.records.extra import library
from muzero_jax.training.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from muzero_jax.play.thinker import Thinker

_PROTOCOLS = {"go_9x9": "gtp", "go_19x19": "gtp", "chess": "uci", "shogi": "usi"}


@dataclasses.dataclass
class Options:
    """Be an engine on standard input and output: gtp for Go, uci for chess, usi for shogi."""

    run: tyro.conf.Positional[str]
    """The run's folder."""
    simulations: int | None = None
    """The most for a move; 0 is the network alone. By default the clock decides, or with no clock
    the run's agent.play-simulations."""
    best: bool = False
    """Play the agent with the run's best evaluation, and not its latest."""
    megabytes: int = 512
    """For the search tree. Thinking ends when it is full."""
    leaves: int = 8
    """Positions that the network judges at once."""
    move_overhead: int = 50
    """Milliseconds to leave on the clock for each move's way to the GUI."""


def run_engine(protocol: str, arguments: list[str], make: Callable[..., Any]) -> None:
    options = parse(Options, protocol, arguments)
    _check(protocol, options)
    loading = ThreadPoolExecutor(1).submit(_load, options)
    budget = Budget(options.simulations, options.move_overhead / 1000)
    make(Console(sys.stdin.buffer, sys.stdout.buffer), loading.result, budget).serve()
    if not loading.done():
        os._exit(0)  # a compiler cannot be interrupted, and the GUI is waiting
    loading.result()


def _check(protocol: str, options: Options) -> None:
    env = RunFolder.at(options.run).describe()[0].env
    name = getattr(env, "name", "its own environment")
    if (fitting := _PROTOCOLS.get(name) if isinstance(env, Board) else None) != protocol:
        raise UsageError(
            f"{options.run} plays {name}, which {protocol.upper()} is not for. "
            f"Use `muzero-jax {fitting or 'play'}`."
        )
    if protocol != "gtp":
        library(name)
    ranges = {
        "simulations": (options.simulations or 0, 0, MAX_SIMULATIONS),
        "megabytes": (options.megabytes, 1, 2**20),
        "leaves": (options.leaves, 1, 1024),
        "move-overhead": (options.move_overhead, 0, 10_000),
    }
    for flag, (value, low, high) in ranges.items():
        if not low <= value <= high:
            raise UsageError(f"--{flag} must be from {low} to {high:,}, not {value}.")


def _load(options: Options) -> Thinker:
    from muzero_jax.play.thinker import Thinker
    from muzero_jax.training.trained import load

    agent = load(options.run, best=options.best)
    return Thinker(agent, options.simulations, megabytes=options.megabytes, leaves=options.leaves)
