"""Reads the main lines of shogi games from KIF.

python-shogi reads each diagram and move. Its reader of files drops the moves that have variations,
appends the variations to the game, and gives a handicap game to the wrong side.
"""

import dataclasses
import re
from collections.abc import Iterator

from muzero_jax.records.csa import finish, play
from muzero_jax.records.extra import library
from muzero_jax.records.record import Record, Unreadable, check_size, decode
from muzero_jax.records.shogi_sheet import ShogiSheet

_COLON = "\N{FULLWIDTH COLON}"
_FIELD = re.compile(rf"(手合割|[先後上下]手(?:の持ち?駒)?)\s*[:{_COLON}]\s*(.*)")
_MOVE = re.compile(r"([0-9]{1,5})\s+(同\s*)?([^\s(+]+(?:\([0-9]{2}\))?)[\s(0-9:/.)+]*")
_WINNER = re.compile(r"まで.{0,30}?([先下後上])手の(?:反則|入玉)?勝ち")
# For the side to move.
_OUTCOMES: dict[str, float | None] = {
    **dict.fromkeys(
        ["投了", "詰み", "切れ負け", "時間切れ", "Time-up", "反則負け", "不戦敗"], -1.0
    ),
    **dict.fromkeys(["反則勝ち", "入玉勝ち", "不戦勝"], 1.0),
    **dict.fromkeys(["千日手", "持将棋"], 0.0),
    **dict.fromkeys(["中断", "不詰", "封じ手"]),
}


@dataclasses.dataclass
class Game:
    head: list[str] = dataclasses.field(default_factory=list)
    body: list[str] | None = None  # the main line


def split(data: bytes) -> Iterator[Game]:
    library("shogi")
    game, in_variation = Game(), False
    for found in re.finditer(r"[^\r\n\x1a\ufeff]+", decode(data, "cp932")[0]):
        line = found[0].strip()
        if not line or line[0] in "*#&":
            continue
        heads_moves = line.startswith("手数-")
        if line.startswith(f"変化{_COLON}"):
            in_variation = True
        elif game.body is not None and (heads_moves or _FIELD.match(line)):
            yield game
            game, in_variation = Game([line], [] if heads_moves else None), False
        elif in_variation:
            continue
        elif game.body is not None:
            if _COLON not in line or line[0].isdigit():  # else a field that does not matter
                game.body.append(line)
        elif heads_moves or _MOVE.fullmatch(line) or line[0] in "▲△☗☖":
            game.body = [] if heads_moves else [line]
        else:
            game.head.append(line)
        check_size(moves=max(len(game.head), len(game.body or [])) - 2, length=len(line))
    if game.body is not None:
        yield game


def read(game: Game) -> Record:
    parser, sheet = library("shogi.KIF").Parser, ShogiSheet(_sfen(game.head))
    # Only after a diagram can the numbers begin anywhere.
    number = None if any(line[0] == "|" for line in game.head) else 0
    outcome, ended, square = None, False, None
    for line in game.body or []:
        if line.startswith("まで"):
            if winner := _WINNER.match(line):
                outcome = 1.0 if (winner[1] in "後上") == sheet.board.turn else -1.0
            elif outcome is None and re.search("千日手|持将棋", line):
                outcome = 0.0
            continue
        move = _MOVE.fullmatch(line)
        if not move or ended or (number is not None and int(move[1]) != number + 1):
            raise Unreadable(f"{line[:30]!r} is not the move after move {len(sheet.actions)}")
        number, written = int(move[1]), "同\u3000" * bool(move[2]) + move[3]
        if written in _OUTCOMES:
            outcome, ended = _OUTCOMES[written], True
            continue
        try:
            name, square, _ = parser.parse_move_str(f"1 {written}", square)
        except ValueError, IndexError, TypeError:
            name = None
        play(sheet, name or "", written)
    return finish(sheet, outcome)


def _sfen(head: list[str]) -> str:
    kif = library("shogi.KIF")
    head = [line.replace("王", "玉").replace("竜", "龍").replace("持ち", "持") for line in head]
    fields = {field[1]: field[2] for field in map(_FIELD.match, head) if field}
    ranks = [line for line in head if line[0] == "|"]
    if not ranks:
        handicap = fields.get("手合割") or "平手"
        if not kif.Parser.HANDYCAP_SFENS.get(handicap):
            raise Unreadable(f"the handicap {handicap[:20]!r} needs a diagram of the board")
        return str(kif.Parser.HANDYCAP_SFENS[handicap])
    held = [
        fields.get(f"{even}手の持駒") or fields.get(f"{uneven}手の持駒") or "なし"
        for even, uneven in ("先下", "後上")
    ]
    try:
        board = "/".join(map(kif.Parser.parse_board_line, ranks))
        hands = [kif.Parser.parse_pieces_in_hand(pieces) for pieces in held]
    except ValueError, IndexError, kif.ParserException:
        raise Unreadable("its diagram of the board is not well-formed") from None
    white = any(line.startswith(("後手番", "上手番")) for line in head)
    return str(kif.Parser.complete_custom_sfen(board, hands, int(white)))
