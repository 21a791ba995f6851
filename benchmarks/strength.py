"""Judges a trained run by exact play.

    python benchmarks/strength.py RUN                    # tic-tac-toe: every sequence of replies
    python benchmarks/strength.py RUN --solved FILE.csv  # Connect Four: solved positions

The CSV has a header, then the moves so far and each column's outcome for the player to move
(1, 0, -1, or empty if the column is full).
"""

import csv
from pathlib import Path

import tyro

import muzero_jax

LINES = ["123", "456", "789", "147", "258", "369", "159", "357"]


def best_outcome_share(agent, solved, simulations):
    with solved.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.reader(file) if any(row)][1:]
    analyses = agent.analyze([row[0] for row in rows], simulations)
    best = [max(int(outcome) for outcome in row[1:] if outcome) for row in rows]
    chosen = [int(row[int(found.move)]) for row, found in zip(rows, analyses, strict=True)]
    return sum(a == b for a, b in zip(chosen, best, strict=True)) / len(rows)


def was_won(moves):
    return any(set(line) <= set(moves[::-2]) for line in LINES)


def is_open(moves):
    return len(moves) < 9 and not was_won(moves)


def lost_games(agent, simulations):
    """The games that the agent loses, as either side, and how many there are in all."""
    lost, total = [], 0
    waiting = ["", *"123456789"]
    while waiting:
        # One batch size for every round means one compilation.
        analyses = agent.analyze(waiting + [""] * (-len(waiting) % 448), simulations)
        moved = [moves + found.move for moves, found in zip(waiting, analyses, strict=False)]
        replied = [m + cell for m in moved if is_open(m) for cell in "123456789" if cell not in m]
        lost += [moves for moves in replied if was_won(moves)]
        total += sum(not is_open(moves) for moves in moved + replied)
        waiting = [moves for moves in replied if is_open(moves)]
    return lost, total


def main(run: Path, /, solved: Path | None = None, simulations: tuple[int, ...] = (0, 64)):
    agent = muzero_jax.load(run)
    if agent.task.name != ("connect_four" if solved else "tic_tac_toe"):
        raise SystemExit("Give a tic-tac-toe run, or a Connect Four run and --solved.")
    for count in simulations:
        if solved:
            print(f"{count} simulations: {best_outcome_share(agent, solved, count):.1%} best moves")
        else:
            lost, total = lost_games(agent, count)
            print(f"{count} simulations: loses {len(lost)} of {total} games", *lost[:5])


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
