"""A game of shogi, written as CSA."""

import re
from typing import Any

from muzero_jax.core.errors import UsageError
from muzero_jax.records.base_sheet import Sheet, by_colour, one_line
from muzero_jax.records.extra import library
from muzero_jax.records.sfen import START, Sfen

_USI = re.compile(r"([1-9][a-i]){2}\+?|[PLNSGBR]\*[1-9][a-i]")


class ShogiSheet(Sheet):
    suffix = ".csa"

    def __init__(self, start: str = "", paper: bool = False) -> None:
        super().__init__()
        self._notation = Sfen(paper)
        position = self._notation.parse(start)
        fields = start.strip().removeprefix("sfen").split()[:3] or START.split()[:3]
        self.sfen = " ".join([*fields, str(position.ply + 1)])  # of the start
        self.board = library("shogi").Board(self.sfen)
        if self.board.was_suicide():
            raise UsageError("the side that is not to move is in check.")
        self.start = None if self.sfen == START else position

    def name(self, action: int) -> str:
        squares = library("shogi").SQUARE_NAMES
        return self._notation.usi_name(
            action, self.board.turn, lambda square: self.board.pieces[squares.index(square)]
        )

    def action(self, name: str) -> int:
        if not _USI.fullmatch(name) or not self._is_legal(library("shogi").Move.from_usi(name)):
            raise UsageError(
                f"{name[:20]!r} is not a legal move here. Write moves such as 7g7f, 8h2b+ or P*5e."
            )
        return self._notation.usi_action(name, self.board.turn)

    def text(self, first: str, second: str, outcome: float | None, comment: str = "") -> str:
        csa, board = library("shogi.CSA"), library("shogi").Board(self.sfen)
        black, white, outcome = by_colour(board.turn, first, second, outcome)
        lines = ["V2.2", f"N+{black}", f"N-{white}", *_position(board), "+-"[board.turn]]
        for move in self.board.move_stack:
            mover = "+-"[board.turn]
            board.push(move)
            origin = "00" if move.drop_piece_type else csa.SQUARE_NAMES[move.from_square]
            piece = csa.PIECE_SYMBOLS[board.pieces[move.to_square]]
            lines.append(mover + origin + csa.SQUARE_NAMES[move.to_square] + piece)
        lines += [_ending(board, outcome), *[f"'{one_line(comment)}"] * bool(comment)]
        return "\n".join(lines) + "\n"

    def _is_legal(self, move: Any) -> bool:
        # python-shogi allows a drop on an enemy piece, and a pawn's mate that relies on a pin.
        if not self.board.is_legal(move):
            return False
        if not move.drop_piece_type:
            return True
        if self.board.pieces[move.to_square]:
            return False
        self.board.push(move)
        pawn_mates = move.drop_piece_type == library("shogi").PAWN and self.board.is_checkmate()
        self.board.pop()
        return not pawn_mates

    def _play(self, action: int, name: str) -> None:
        self.board.push_usi(name)

    def _take_back(self) -> None:
        self.board.pop()


def _position(board: Any) -> list[str]:
    symbols = library("shogi.CSA").PIECE_SYMBOLS
    pieces = [board.piece_at(square) for square in range(81)]
    cells = ["+-"[piece.color] + symbols[piece.piece_type] if piece else " * " for piece in pieces]
    lines = [f"P{rank + 1}" + "".join(cells[9 * rank : 9 * rank + 9]) for rank in range(9)]
    for sign, hand in zip("+-", board.pieces_in_hand, strict=True):
        if hand:
            lines.append(f"P{sign}" + "".join(f"00{symbols[piece]}" for piece in hand.elements()))
    return lines


def _ending(board: Any, for_black: float | None) -> str:
    if for_black is None:
        return "%CHUDAN"
    if for_black == 0:
        return "%SENNICHITE" if board.is_fourfold_repetition() else "%HIKIWAKE"
    loser = int(for_black > 0)
    # CSA has no other way to say that the side which moved last has lost.
    return "%TORYO" if loser == board.turn else f"%{'+-'[loser]}ILLEGAL_ACTION"
