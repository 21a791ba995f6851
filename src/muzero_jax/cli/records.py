import collections
import dataclasses
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import tyro

from muzero_jax.cli.flags import parse
from muzero_jax.core.errors import UsageError

_LANES, _STEPS = 32, 16
_SECONDS_BETWEEN_LINES = 2


@dataclasses.dataclass
class Options:
    """Read game records (SGF, PGN, CSA and KIF), and list those that cannot be used."""

    paths: tyro.conf.Positional[list[str]]
    """Files, folders and archives."""
    rows: bool = False
    """Also make the games' training rows, and report their number and the time taken."""
    json: bool = False
    """Print one JSON object."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "records", arguments)
    if not options.paths:
        raise UsageError("Name a file, a folder or an archive: muzero-jax records PATH...")

    from muzero_jax.records.base_sheet import one_line
    from muzero_jax.records.reading import read_records

    show = _progress()
    games, skipped = read_records(
        options.paths, lambda read: show(f"{len(read.games):,} games read")
    )
    report: dict[str, Any] = {
        "games": len(games),
        "moves": sum(len(record.actions) for record in games),
        "by_game": collections.Counter(record.game for record in games),
        "without_result": sum(record.outcome is None for record in games),
    }
    if options.rows:
        started = time.monotonic()
        report["rows"] = _make_rows(games, report["moves"], show)
        report["rows_seconds"] = round(time.monotonic() - started, 2)
    if options.json:
        print(json.dumps(report | {"skipped": [item._asdict() for item in skipped]}))
        return
    for item in skipped:
        print(one_line(f"Skipped {item.file}: {item.reason}."))
    for name, count in report["by_game"].items():
        print(f"{name}: {count:,}")
    print(
        f"{len(games):,} games, {report['moves']:,} moves; "
        f"{report['without_result']:,} without a result; {len(skipped):,} skipped"
    )
    if options.rows:
        print(f"{report['rows']:,} rows in {report['rows_seconds']} s")


def _make_rows(games: list[Any], moves: int, show: Callable[[str], None]) -> int:
    """Counts the rows that hold a move, and keeps none."""
    import numpy as np

    from muzero_jax.acting.recorded import recorded_rows
    from muzero_jax.envs.boards import board_task
    from muzero_jax.envs.config import Board
    from muzero_jax.records.notation import go_size
    from muzero_jax.training.hardware import compile_cache

    compile_cache.enable()
    rows = 0
    for name in dict.fromkeys(record.game for record in games):
        print(f"Making rows for {name}. Compiling takes a moment.", file=sys.stderr)
        size = go_size(name)
        game = board_task(Board("go_19x19", size=size) if size else Board(name)).game
        assert game is not None
        # Nothing learns from these rows, so a game with no result can stand in as a draw.
        records = [x._replace(outcome=x.outcome or 0.0) for x in games if x.game == name]
        for chunk in recorded_rows(game, records, min(_LANES, len(records)), _STEPS):
            rows += int((~np.asarray(chunk.last)).sum())
            show(f"{rows:,} of {moves:,} rows")
    return rows


def _progress() -> Callable[[str], None]:
    shown = time.monotonic()

    def show(line: str) -> None:
        nonlocal shown
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            print(line, file=sys.stderr)

    return show
