"""A board's pieces and moves, described once for the page, the terminal and pictures."""

import dataclasses
from typing import Any

import numpy as np

from muzero_jax.core.history import newest
from muzero_jax.play.position import Position
from muzero_jax.records.notation import go_size

_SIDES = {
    "tic_tac_toe": ("X", "O"),
    "connect_four": ("Red", "Yellow"),
    "chess": ("White", "Black"),
    "shogi": ("Sente", "Gote"),
    **dict.fromkeys(("go", "othello", "hex"), ("Black", "White")),
}
_CHESSMEN = dict(zip("KQRBNP", "♚♛♜♝♞♟", strict=True))
_CHESS_PROMOTIONS = {"q": "♛ Queen", "r": "♜ Rook", "b": "♝ Bishop", "n": "♞ Knight"}
_SHOGI_LETTERS = ["P", "L", "N", "S", "G", "B", "R", "K", "+P", "+L", "+N", "+S", "+B", "+R"]
_KANJI = dict(zip(_SHOGI_LETTERS, "歩香桂銀金角飛玉と杏圭全馬龍", strict=True))


@dataclasses.dataclass(frozen=True)
class Piece:
    side: int  # 0 moves first
    letter: str  # in ASCII
    symbol: str = ""  # as the game's players write it


@dataclasses.dataclass(frozen=True)
class Held:
    piece: Piece
    count: int


@dataclasses.dataclass(frozen=True)
class Move:
    """It is made by a click on `source`, if it has one, and then on any of `targets`."""

    action: int
    name: str
    targets: tuple[int, ...] = ()  # it lands on the first; with none, it is a button
    source: int | str | None = None  # a cell, or the letter of a piece in hand
    choice: str = ""  # tells it from the other moves that the same clicks make


@dataclasses.dataclass(frozen=True)
class Diagram:
    """Cells count along the rows from the top left. A game with no drawn board has none."""

    style: str
    rows: int = 0
    columns: int = 0
    cells: tuple[Piece | None, ...] = ()
    row_names: tuple[str, ...] = ()
    column_names: tuple[str, ...] = ()
    stars: tuple[int, ...] = ()  # Go's marked points
    hands: tuple[tuple[Held, ...], ...] = ()  # by side
    turn: int = 0
    moves: tuple[Move, ...] = ()
    last: tuple[int, ...] = ()  # the cells of the latest move


def style_of(task_name: str) -> str:
    """Empty for a game with no drawn board."""
    return "go" if go_size(task_name) else task_name if task_name in _SIDES else ""


def side_names(task_name: str) -> tuple[str, str]:
    return _SIDES.get(style_of(task_name), ("First", "Second"))


def diagram_of(task_name: str, position: Position) -> Diagram:
    style, sheet = style_of(task_name), position.sheet
    board = Diagram(style)
    if style:
        board = {"chess": _chess, "shogi": _shogi}.get(style, _stones)(style, position)
    legal = position.legal if position.outcome is None else []
    moves = tuple(_move(board, action, sheet.name(action)) for action in legal)
    last = _last(board, sheet.actions[-1], sheet.names[-1]) if sheet.actions else ()
    return dataclasses.replace(board, turn=position.mover, moves=moves, last=last)


def tiles_of(obs: np.ndarray) -> Diagram:
    """2048, whose observation has a plane for each power of two."""
    powers = np.argmax(obs, axis=-1).ravel().tolist()
    return Diagram("2048", 4, 4, tuple(Piece(0, str(2**n)) if n else None for n in powers))


def _stones(style: str, position: Position) -> Diagram:
    """The observation's first two planes are the mover's stones and the opponent's."""
    planes, mover = newest(position.step.obs)[0], position.mover
    rows, columns = planes.shape[:2]
    sides = np.select([planes[..., 0] > 0, planes[..., 1] > 0], [mover, 1 - mover], -1)
    cells = tuple(None if side < 0 else Piece(side, "XO"[side]) for side in sides.ravel().tolist())
    if style == "tic_tac_toe":
        return Diagram(style, rows, columns, cells)
    name = position.sheet.name
    column_names = tuple(name(column)[0] for column in range(columns))
    if style == "connect_four":
        return Diagram(style, rows, columns, cells, (), column_names)
    row_names = tuple(name(row * columns)[1:] for row in range(rows))
    stars = _stars(rows) if style == "go" else ()
    return Diagram(style, rows, columns, cells, row_names, column_names, stars)


def _stars(size: int) -> tuple[int, ...]:
    if size < 9 or size % 2 == 0:
        return ()
    edge = 2 if size < 13 else 3
    lines = [edge, size - 1 - edge, *[size // 2] * (size == 19)]
    return tuple({size * size // 2} | {row * size + column for row in lines for column in lines})


def _chess(style: str, position: Position) -> Diagram:
    sheet: Any = position.sheet
    men = (sheet.board.piece_at(8 * rank + file) for rank in range(7, -1, -1) for file in range(8))
    cells = tuple(man and _man(int(not man.color), man.symbol(), _CHESSMEN) for man in men)
    return Diagram(style, 8, 8, cells, tuple("87654321"), tuple("abcdefgh"))


def _shogi(style: str, position: Position) -> Diagram:
    sheet: Any = position.sheet
    men = map(sheet.board.piece_at, range(81))
    cells = tuple(man and _man(man.color, man.symbol(), _KANJI) for man in men)
    hands = tuple(
        tuple(
            Held(_man(side, _SHOGI_LETTERS[kind - 1], _KANJI), count)
            for kind, count in sorted((+hand).items(), reverse=True)
        )
        for side, hand in enumerate(sheet.board.pieces_in_hand)
    )
    return Diagram(style, 9, 9, cells, tuple("abcdefghi"), tuple("987654321"), hands=hands)


def _man(side: int, letter: str, symbols: dict[str, str]) -> Piece:
    return Piece(side, letter.upper(), symbols[letter.upper()])


def _move(board: Diagram, action: int, name: str) -> Move:
    def cell(square: str) -> int:
        return board.row_names.index(square[1]) * board.columns + board.column_names.index(
            square[0]
        )

    if board.style == "chess":
        choice = _CHESS_PROMOTIONS.get(name[4:], "")
        return Move(action, name, (cell(name[2:]),), cell(name), choice)
    if board.style == "shogi":
        source = name[0] if name[1] == "*" else cell(name)
        choice = "Promote" if name.endswith("+") else "Do not promote"
        return Move(action, name, (cell(name[2:]),), source, choice)
    if board.style == "connect_four":
        upwards = range(action, len(board.cells), board.columns)[::-1]
        return Move(action, name, tuple(sorted(upwards, key=lambda i: bool(board.cells[i]))))
    return Move(action, name, (action,) if action < len(board.cells) else ())


def _last(board: Diagram, action: int, name: str) -> tuple[int, ...]:
    move = _move(board, action, name)
    if board.style == "connect_four":
        return move.targets[-1:]  # the highest disc
    return (move.source, *move.targets) if isinstance(move.source, int) else move.targets
