"""Makes connect_four_solved.csv, on which strength.py judges Connect Four agents.

    pip install bitbully==0.0.79  # a perfect solver, under the AGPL; nothing else here uses it
    python benchmarks/solve_positions.py

Each position comes from its own random game, in which nobody leaves the other a win in one, so no
position has one. It is kept if the choice of column changes the outcome, and neither it nor its
mirror image has been seen. The mix of lengths and forced moves is that of Pascal Pons's tests.
"""

import csv
import random
from pathlib import Path

import bitbully
import tyro

COLUMNS = range(7)
OPENING, MIDDLE, ENDING = range(4, 15), range(15, 29), range(29, 41)  # stones on the board
# How many positions of each phase, by whether all moves but one let the other side win at once.
MIX = {
    (OPENING, False): 1900,
    (OPENING, True): 200,
    (MIDDLE, False): 800,
    (MIDDLE, True): 500,
    (ENDING, False): 180,
    (ENDING, True): 420,
}


def safe_moves(board):
    return [c for c in board.legal_moves() if not board.play_on_copy(c).can_win_next()]


def random_game(length, generator):
    """The moves and the board, or None if a side runs out of safe moves."""
    board, moves = bitbully.Board(), []
    for _ in range(length):
        if not (safe := safe_moves(board)):
            return None
        moves.append(generator.choice(safe))
        board.play(moves[-1])
    return moves, board


def outcomes(solver, board):
    """Each column's, for a mover with no win in one: 1, 0, -1, or None if the column is full."""
    found = dict.fromkeys(board.legal_moves(), -1)
    for column in safe_moves(board):
        theirs = solver.negamax(board.play_on_copy(column), -1, 1)  # only the sign is needed
        found[column] = (theirs < 0) - (theirs > 0)
    return [found.get(column) for column in COLUMNS]


def solved_rows(lengths, forced, count, generator, solver):
    rows, seen = [], set()
    while len(rows) < count:
        if game := random_game(generator.choice(lengths), generator):
            moves, board = game
            if board.uid() not in seen and forced == (len(safe_moves(board)) == 1):
                seen |= {board.uid(), board.mirror().uid()}
                found = outcomes(solver, board)
                if len(set(found) - {None}) > 1:
                    rows.append(["".join(str(column + 1) for column in moves), *found])
    return rows


def main(out: Path = Path(__file__).with_name("connect_four_solved.csv"), seed: int = 0):
    generator, solver, rows = random.Random(seed), bitbully.BitBully(), []
    for (lengths, forced), count in MIX.items():
        rows += solved_rows(lengths, forced, count, generator, solver)
    generator.shuffle(rows)  # so that any part of the file is a fair sample
    with out.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["moves", *(f"column{column + 1}" for column in COLUMNS)])
        writer.writerows(rows)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
