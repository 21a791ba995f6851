"""Chess positions as FEN, and moves as UCI writes them."""

import dataclasses
import functools
import re
from typing import NamedTuple

import numpy as np

from muzero_jax.core.errors import UsageError

START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
_FILES, _PIECES = "abcdefgh", ".PNBRQK"
_PAWN, _ROOK, _KING = (_PIECES.index(piece) for piece in "PRK")
_PROMOTIONS = "rbn"
_UNDERPROMOTIONS = 3 * len(_PROMOTIONS)
_DISTANCES = [*range(-7, 0), *range(1, 8)]
# The files and ranks by which each of a square's 73 actions moves its piece.
_SHIFTS = [
    *[(files, 1) for _ in _PROMOTIONS for files in (0, 1, -1)],
    *[(x * far, y * far) for x, y in ((0, 1), (1, 0), (1, 1), (1, -1)) for far in _DISTANCES],
    *[(files, sign * (3 - abs(files))) for files in (-2, -1, 2, 1) for sign in (-1, 1)],
]


class ChessPosition(NamedTuple):
    """From the mover's side: Black's ranks are mirrored. Squares count a1, a2, ..., h8."""

    board: np.ndarray  # 1 to 6 for the mover's pawn to king, negative for the opponent's
    color: np.int32  # 0 if White moves
    castling: np.ndarray  # [mover or opponent, queen's or king's side]
    en_passant: np.int32  # the square to capture on, or -1
    clock: np.int32  # plies since a capture or a pawn's move
    ply: np.int32


@dataclasses.dataclass(frozen=True)
class Fen:
    def parse(self, position: str) -> ChessPosition:
        return _parse(position.strip() or START)

    def name(self, position: str, action: int) -> str:
        parsed = self.parse(position)
        pawn = parsed.board[action // len(_SHIFTS)] == _PAWN
        return uci_name(action, bool(parsed.color), pawn)


def uci_name(action: int, black: bool, pawn: bool) -> str:
    square, plane = divmod(int(action), len(_SHIFTS))
    (file, rank), (files, ranks) = divmod(square, 8), _SHIFTS[plane]
    numbers = "87654321" if black else "12345678"
    move = _FILES[file] + numbers[rank] + _FILES[file + files] + numbers[rank + ranks]
    if not pawn or rank + ranks != 7:
        return move
    return move + (_PROMOTIONS[plane // 3] if plane < _UNDERPROMOTIONS else "q")


def uci_action(move: str, black: bool) -> int:
    """For a move that some piece can make."""
    numbers = "87654321" if black else "12345678"
    file, rank = _FILES.index(move[0]), numbers.index(move[1])
    shift = _FILES.index(move[2]) - file, numbers.index(move[3]) - rank
    first = _UNDERPROMOTIONS if move[4:] in ("", "q") else 3 * _PROMOTIONS.index(move[4])
    return (8 * file + rank) * len(_SHIFTS) + _SHIFTS.index(shift, first)


@functools.lru_cache(maxsize=16)  # a position is read again to name each of its moves
def _parse(text: str) -> ChessPosition:
    fields = text.split(";")[0].split()
    if len(fields) < 4:
        raise UsageError(f"a FEN has at least four fields, as in {START!r}.")
    placement, side, castling, en_passant, *rest = fields
    if side not in ("w", "b"):
        raise UsageError(f"the side to move is 'w' or 'b', not {side[:20]!r}.")
    black = side == "b"
    board = _board(placement)
    rights = _castling(castling, board)
    if black:
        board, rights = -board[:, ::-1], rights[::-1]
    clock, move = _counters(rest)
    return ChessPosition(
        board.ravel(),
        np.int32(black),
        rights,
        np.int32(_en_passant(en_passant, board, black)),
        np.int32(clock),
        np.int32(2 * max(move - 1, 0) + black),
    )


def _board(placement: str) -> np.ndarray:
    """`[file, rank]`, with White's pieces positive."""
    if wrong := re.search(r"[^1-8/PNBRQKpnbrqk]", placement):
        raise UsageError(f"{wrong[0]!r} is not a piece. Use PNBRQK, pnbrqk and the digits 1 to 8.")
    ranks = re.sub(r"\d", lambda gap: "." * int(gap[0]), placement).split("/")
    if [len(rank) for rank in ranks] != [8] * 8:
        raise UsageError("the board needs 8 ranks of 8 squares, separated by '/'.")
    codes = [[_PIECES.index(x.upper()) * (-1 if x.islower() else 1) for x in r] for r in ranks]
    board = np.array(codes, np.int32)[::-1].T
    for name, pieces in (("White", board), ("Black", -board)):
        if (pieces == _KING).sum() != 1 or (pieces > 0).sum() > 16:
            raise UsageError(f"{name} needs one king, and at most 16 pieces in all.")
    if (np.abs(board[:, [0, 7]]) == _PAWN).any():
        raise UsageError("no pawn can stand on the first or the last rank.")
    return board


def _castling(field: str, board: np.ndarray) -> np.ndarray:
    if not re.fullmatch(r"-|[KQkq]{1,4}", field):
        raise UsageError(f"castling rights are '-' or some of 'KQkq', not {field[:20]!r}.")
    for right in field.strip("-"):
        home = board[:, 0] if right.isupper() else -board[:, 7]
        if home[4] != _KING or home[7 if right in "Kk" else 0] != _ROOK:
            raise UsageError(f"the castling right {right!r} needs its king and rook at home.")
    return np.array([[right in field for right in side] for side in ("QK", "qk")])


def _en_passant(field: str, board: np.ndarray, black: bool) -> int:
    if field == "-":
        return -1
    if re.fullmatch("[a-h]3" if black else "[a-h]6", field):
        file = _FILES.index(field[0])
        if board[file, 4:7].tolist() == [-_PAWN, 0, 0]:
            return 8 * file + 5
    raise UsageError(f"no pawn has just passed {field[:20]!r}. Write '-' for no en passant.")


def _counters(fields: list[str]) -> tuple[int, int]:
    # In EPD, operations such as "bm Nf3" follow in their place.
    if not fields or (fields[0][0].isalpha() and fields[0] != "moves"):
        return 0, 1
    if not re.fullmatch(r"[0-9]{1,5}( [0-9]{1,5})?", " ".join(fields)):
        raise UsageError("a FEN ends with two whole numbers, such as '0 1', or without them.")
    return int(fields[0]), int(fields[1]) if fields[1:] else 1
