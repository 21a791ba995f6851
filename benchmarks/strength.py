"""Judges a trained run by exact play.

    python benchmarks/strength.py RUN

Tic-tac-toe meets every sequence of replies, and Connect Four is asked about solved positions. A
file for --solved has a header, then the moves so far and each column's outcome for the player to
move (1, 0, -1, or empty if the column is full).
"""

import csv
import operator
from pathlib import Path

import tyro

import muzero_jax

SOLVED = Path(__file__).with_name("connect_four_solved.csv")
COLUMNS = "1234567"
HEADER = ["moves", *(f"column{c}" for c in COLUMNS)]
LINES = ["123", "456", "789", "147", "258", "369", "159", "357"]


def read_solved(path):
    """For each position, the outcome of each legal move."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = [[cell.strip() for cell in row] for row in csv.reader(file)]
    rows = [(number, row) for number, row in enumerate(lines, 1) if any(row)]
    if len(rows) < 2 or rows[0][1] != HEADER:
        raise SystemExit(f"{path} must have the header {','.join(HEADER)}, then positions.")
    solved = {}
    for number, (moves, *outcomes) in rows[1:]:
        expected = [("",) if moves.count(c) == 6 else ("1", "0", "-1") for c in COLUMNS]
        fits = len(outcomes) == 7 and all(map(operator.contains, expected, outcomes, strict=True))
        if not fits or not set(moves) <= set(COLUMNS):
            raise SystemExit(
                f"{path}, line {number}: give the moves as digits from 1 to 7, then 1, 0 or -1 for "
                "each of the seven columns, or nothing for a full one."
            )
        solved[moves] = {c: int(x) for c, x in zip(COLUMNS, outcomes, strict=True) if x}
    return solved


def best_outcome_share(solved, moves):
    pairs = zip(solved.values(), moves, strict=True)
    return sum(outcomes[move] == max(outcomes.values()) for outcomes, move in pairs) / len(solved)


def chosen_moves(agent, positions, simulations):
    return [found.move for found in agent.analyze(list(positions), simulations)]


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


def main(run: Path, /, solved: Path = SOLVED, simulations: tuple[int, ...] = (0, 64)):
    agent = muzero_jax.load(run)
    if agent.task.name not in ("connect_four", "tic_tac_toe"):
        raise SystemExit("Give a tic-tac-toe run or a Connect Four run.")
    for count in simulations:
        if agent.task.name == "connect_four":
            positions = read_solved(solved)
            share = best_outcome_share(positions, chosen_moves(agent, positions, count))
            print(f"{count} simulations: {share:.1%} best moves")
        else:
            lost, total = lost_games(agent, count)
            print(f"{count} simulations: loses {len(lost)} of {total} games", *lost[:5])


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
