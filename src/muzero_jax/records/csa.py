"""Reads shogi games from CSA.

python-shogi reads each position and move. Its reader of files checks no move, takes one game only,
and loses pieces in hand.
"""

import re
from collections.abc import Iterator

from muzero_jax.core.errors import UsageError
from muzero_jax.records.extra import library
from muzero_jax.records.record import Record, Unreadable, check_size, decode
from muzero_jax.records.shogi_sheet import ShogiSheet

_MOVE = re.compile(r"[+-]\d{4}[A-Z]{2}")
# For the side to move.
_OUTCOMES = {
    **dict.fromkeys(["%TORYO", "%TSUMI", "%TIME_UP", "%ILLEGAL_MOVE"], -1.0),
    **dict.fromkeys(["%SENNICHITE", "%JISHOGI", "%HIKIWAKE", "%MAX_MOVES"], 0.0),
    "%KACHI": 1.0,
}


def split(data: bytes) -> Iterator[list[str]]:
    """Each game's statements, without comments, names and times."""
    library("shogi")
    game: list[str] = []
    begun = False
    for line in re.finditer(r"[^\r\n\x1a\ufeff]+", decode(data)[0]):
        text = line[0].strip()
        if game and (text == "/" or (begun and text.startswith(("V", "N", "P")))):
            yield game
            game, begun = [], False
        if text and text[0] not in "'$VN/":
            statements = text.partition("'")[0].split(",")
            game += [x.strip() for x in statements if x.strip() and x.strip()[0] != "T"]
            begun |= text[0] in "+-"
            check_size(moves=len(game) - 100, length=len(text))
    if game:
        yield game


def read(statements: list[str]) -> Record:
    turn = next((i for i, statement in enumerate(statements) if statement[0] != "P"), 0)
    if not turn or statements[turn] not in ("+", "-"):
        raise Unreadable("it does not begin with a position and the side to move")
    sheet = ShogiSheet(_sfen(statements[:turn], statements[turn] == "-"))
    board, csa, endings = sheet.board, library("shogi.CSA"), []
    for statement in statements[turn + 1 :]:
        if statement[0] in "%#":
            endings.append(statement)
            continue
        if endings:
            raise Unreadable(f"it goes on after {endings[0][:20]!r}")
        try:
            colour, name = csa.Parser.parse_move_str(statement, board)
        except ValueError:
            colour, name = None, ""
        play(sheet, name if colour == board.turn and _MOVE.fullmatch(statement) else "", statement)
        if csa.PIECE_SYMBOLS[board.pieces[board.peek().to_square]] != statement[5:]:
            raise Unreadable(f"move {len(sheet.actions)}, {statement!r}, names the wrong piece")
    mover, other = "+-"[board.turn], "-+"[board.turn]
    outcomes = _OUTCOMES | {f"%{mover}ILLEGAL_ACTION": -1.0, f"%{other}ILLEGAL_ACTION": 1.0}
    return finish(sheet, outcomes.get(endings[0]) if endings else None)


def play(sheet: ShogiSheet, name: str, written: str) -> None:
    try:
        sheet.push(sheet.action(name))
    except UsageError:
        raise Unreadable(f"move {len(sheet.actions) + 1}, {written[:20]!r}, is illegal") from None


def finish(sheet: ShogiSheet, for_mover: float | None) -> Record:
    outcome = for_mover and for_mover * (-1) ** len(sheet.actions)
    return Record("shogi", sheet.start, sheet.actions, outcome)


def _sfen(lines: list[str], white: bool) -> str:
    shogi = library("shogi")
    # A rank's line may have lost its last space. 00AL gives a side all the pieces that are left.
    padded = [x.ljust(29) if x[1:2].isdigit() else x.removesuffix("00AL") for x in lines]
    try:
        position = library("shogi.CSA").Parser.parse_position(padded)
    except ValueError, IndexError, NotImplementedError:
        raise Unreadable("its position is not well-formed") from None
    board, left = shogi.Board(), shogi.Board().pieces
    board.clear()
    board.turn = int(white)
    for square, piece in enumerate(position["pieces"]):
        if piece:
            board.set_piece_at(square, shogi.Piece(*piece))
    for colour, hand in enumerate(position["pieces_in_hand"]):
        for piece, count in hand.items():
            if not shogi.PAWN <= piece < shogi.KING:
                raise Unreadable("a hand holds a piece that cannot be dropped")
            board.add_piece_into_hand(piece, colour, count)
    for line in lines:
        if line.endswith("00AL"):
            for piece in range(shogi.PAWN, shogi.KING):
                used = sum(x in (piece, shogi.PIECE_PROMOTED[piece]) for x in board.pieces)
                used += sum(hand[piece] for hand in board.pieces_in_hand)
                board.add_piece_into_hand(piece, line[1] == "-", max(left.count(piece) - used, 0))
    return str(board.sfen())
