"""The `muzero-jax` command. Each subcommand imports what it needs only once it runs."""

import atexit
import gc
import importlib
import sys
import time

from muzero_jax.core.errors import exit_status, unknown

STARTED = time.monotonic()
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

_COMMANDS = {
    "presets": "List the named configurations.",
    "train": "Train a preset by self-play, or resume it.",
    "eval": "Measure a run's returns, or its results against an opponent.",
    "analyze": "Find a run's move, value and policy in each of some positions.",
    "ladder": "Rate a run's saved agents against each other.",
    "play": "Play against a run in the terminal, or watch it play.",
    "serve": "Open a local page to play a run, and to see its search and curves.",
    "report": "Write one HTML file on what some runs have learned.",
    "gtp": "Be a Go engine.",
    "uci": "Be a chess engine.",
    "usi": "Be a shogi engine.",
    "records": "Read game records, and list those that cannot be used.",
    "bench": "Time the search beside mctx's.",
}


def main(arguments: list[str] | None = None) -> int:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help"):
        print("usage: muzero-jax COMMAND [--help] ...\n\nMuZero and AlphaZero in JAX.\n")
        print("\n".join(f"  {name:9}{summary}" for name, summary in _COMMANDS.items()))
        return 0
    # Imports and traces make millions of objects that stay. Python would search them for garbage
    # again and again, and once more on the way out.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    return exit_status("muzero-jax", lambda: _run(command, rest))


def _run(command: str, arguments: list[str]) -> None:
    if command not in _COMMANDS:
        raise unknown("command", command, _COMMANDS)
    importlib.import_module(f"{__name__}.{command}").run(arguments)
