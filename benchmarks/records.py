"""Times the making of training rows from Go records, for a quarter, a half and all of them.

Usage: python benchmarks/records.py PATH...
"""

import resource
import sys
import time

import numpy as np

from muzero_jax.acting.recorded import recorded_rows
from muzero_jax.envs.boards import board_task
from muzero_jax.envs.config import Board
from muzero_jax.records.notation import go_size
from muzero_jax.records.reading import read_records

LANES, STEPS = 32, 16


def report(what: str, started: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB
    print(f"{what}: {time.process_time() - started:.1f} CPU seconds, peak {peak:.0f} MiB")


def main() -> None:
    started = time.process_time()
    games, skipped = read_records(sys.argv[1:])
    report(f"Read {len(games):,} games, skipped {len(skipped)}", started)
    game = board_task(Board("go_19x19", size=go_size(games[0].game))).game
    # The rows are not kept, so a game with no result can stand in as a draw.
    games = [record._replace(outcome=record.outcome or 0.0) for record in games]

    started = time.process_time()
    next(recorded_rows(game, games, LANES, STEPS))
    report("Compiled", started)
    for share in (4, 2, 1):
        started, part = time.process_time(), games[::share]
        chunks = recorded_rows(game, part, LANES, STEPS)
        rows = sum(int((~np.asarray(chunk.last)).sum()) for chunk in chunks)
        report(f"{rows:,} rows from {len(part):,} games", started)


if __name__ == "__main__":
    main()
