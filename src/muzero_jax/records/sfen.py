"""Shogi positions as SFEN, and moves as USI writes them."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from muzero_jax.core.errors import UsageError

START = "lnsgkgsnl/1r5b1/ppppppppp/9/9/9/PPPPPPPPP/1B5R1/LNSGKGSNL b - 1"
_IN_A_SET = {"P": 18, "L": 4, "N": 4, "S": 4, "B": 2, "R": 2, "G": 4}
_IN_HAND = "".join(_IN_A_SET)
_OWN = [*_IN_HAND, "K", *(f"+{piece}" for piece in "PLNSBR")]
_PIECES = [*_OWN, *map(str.lower, _OWN)]
_PAWN, _LANCE, _KNIGHT = range(3)
_SQUARES = [file + rank for file in "123456789" for rank in "abcdefghi"]
_TURNED = str.maketrans("123456789abcdefghi", "987654321ihgfedcba")
# In files and ranks: eight lines, then the knight's jumps.
_LINES = [(0, -1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (1, 1), (-1, 1)]
_JUMPS = [(1, -2), (-1, -2)]
_STEPS = [
    *[(i, x * far, y * far) for i, (x, y) in enumerate(_LINES) for far in range(1, 9)],
    *[(len(_LINES) + i, x, y) for i, (x, y) in enumerate(_JUMPS)],
]


class ShogiPosition(NamedTuple):
    """From the mover's side: White's board is turned round. Squares count 1a, 1b, ..., 9i."""

    board: np.ndarray  # -1 is empty, 0 to 13 the mover's pieces and 14 to 27 the opponent's
    color: np.int32  # 0 if Black moves
    hand: np.ndarray  # [mover or opponent, piece]
    ply: np.int32


@dataclasses.dataclass(frozen=True)
class Sfen:
    paper: bool = False  # actions are in AlphaZero's encoding

    def parse(self, position: str) -> ShogiPosition:
        return _parse(position.strip().removeprefix("sfen").strip() or START)

    def name(self, position: str, action: int) -> str:
        board, white, _, _ = self.parse(position)
        seen_by_black = board[::-1] if white else board
        return self.usi_name(
            action, bool(white), lambda square: seen_by_black[_SQUARES.index(square)] >= 0
        )

    def usi_name(self, action: int, white: bool, occupied: Callable[[str], bool]) -> str:
        """pgx's action gives a move's end and direction, so the nearest piece is the one moved."""
        for move in _names(self.paper).get(int(action), []):
            move = move.translate(_TURNED) if white else move
            if move[1] == "*" or occupied(move[:2]):
                return move
        raise UsageError(f"Action {action} moves no piece here.")

    def usi_action(self, move: str, white: bool) -> int:
        """For a move that some piece can make."""
        return _actions(self.paper)[move.translate(_TURNED) if white else move]


@functools.cache
def _actions(paper: bool) -> dict[str, int]:
    """Black's moves, the shortest first along each line."""
    directions, planes = len(_LINES) + len(_JUMPS), 2 * len(_STEPS) + len(_IN_HAND)
    actions = {}

    def first_plane(file: int, rank: int) -> int:
        return (9 * rank + 8 - file) * planes

    for end, square in enumerate(_SQUARES):
        file, rank = divmod(end, 9)
        for (plane, (direction, x, y)), promotes in itertools.product(enumerate(_STEPS), (0, 1)):
            if 0 <= file - x < 9 and 0 <= rank - y < 9:
                actions[_SQUARES[end - 9 * x - y] + square + "+" * promotes] = (
                    first_plane(file - x, rank - y) + promotes * len(_STEPS) + plane
                    if paper
                    else (promotes * directions + direction) * 81 + end
                )
        for index, piece in enumerate(_IN_HAND):
            actions[f"{piece}*{square}"] = (
                first_plane(file, rank) + 2 * len(_STEPS) + index
                if paper
                else (2 * directions + index) * 81 + end
            )
    return actions


@functools.cache
def _names(paper: bool) -> dict[int, list[str]]:
    names: dict[int, list[str]] = {}
    for name, action in _actions(paper).items():
        names.setdefault(action, []).append(name)
    return names


@functools.lru_cache(maxsize=16)  # a position is read again to name each of its moves
def _parse(text: str) -> ShogiPosition:
    fields = re.fullmatch(r"(\S+)\s+([bw])\s+(\S+)(?:\s+([0-9]{1,5}))?", text)
    if not fields:
        raise UsageError(f"an SFEN has a board, 'b' or 'w', the hands and a number: {START!r}.")
    placement, side, hands, number = fields.groups()
    squares, held = _squares(placement), _hands(hands)
    if squares.count("K") != 1 or squares.count("k") != 1:
        raise UsageError("each side needs one king.")
    total = collections.Counter(piece[-1].upper() for piece in [*squares, *held.elements()])
    for piece, most in _IN_A_SET.items():
        if total[piece] > most:
            raise UsageError(f"a shogi set has {most} of the piece {piece!r}, not {total[piece]}.")
    black, white = _codes(squares), _codes([piece.swapcase() for piece in squares[::-1]])
    for board in (black, white):
        if np.isin(board[:, 0], [_PAWN, _LANCE]).any() or (board[:, :2] == _KNIGHT).any():
            raise UsageError("a pawn, lance or knight stands where it could never move.")
        if (board == _PAWN).sum(1).max() > 1:
            raise UsageError("one side has two pawns on a file.")
    hand = np.array([[held[x] for x in own] for own in (_IN_HAND, _IN_HAND.lower())], np.int32)
    board, hand = (white, hand[::-1]) if side == "w" else (black, hand)
    ply = max(int(number or 1) - 1, 0)
    return ShogiPosition(board.ravel(), np.int32(side == "w"), hand, np.int32(ply))


def _squares(placement: str) -> list[str]:
    """From 9a to 1i, with a dot where there is no piece."""
    spaced = re.sub("[1-9]", lambda gap: "." * int(gap[0]), placement.replace(".", "?"))
    ranks = [re.findall(r"\+?.", rank) for rank in spaced.split("/")]
    squares = [piece for rank in ranks for piece in rank]
    if wrong := set(squares) - {".", *_PIECES}:
        raise UsageError(f"{min(wrong)!r} is not a piece. Use PLNSGBRK, plnsgbrk, + and 1 to 9.")
    if [len(rank) for rank in ranks] != [9] * 9:
        raise UsageError("the board needs 9 ranks of 9 squares, separated by '/'.")
    return squares


def _hands(field: str) -> collections.Counter[str]:
    group = f"([1-9][0-9]?)?([{_IN_HAND}{_IN_HAND.lower()}])"
    if not re.fullmatch(f"-|({group}){{1,38}}", field):
        raise UsageError(f"pieces in hand are '-' or such as 'R2Pb', not {field[:20]!r}.")
    return collections.Counter("".join(x * int(n or 1) for n, x in re.findall(group, field)))


def _codes(squares: list[str]) -> np.ndarray:
    """`[file, rank]`, for the side whose pieces are capitals."""
    codes = [-1 if piece == "." else _PIECES.index(piece) for piece in squares]
    return np.array(codes, np.int32).reshape(9, 9).T[::-1]
