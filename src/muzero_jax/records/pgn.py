"""Reads the main lines of chess games from PGN.

python-chess reads the moves. Its own reader of files passes over whatever it does not understand
and ends a game at a blank line, so the text is divided here.
"""

import dataclasses
import re
from collections.abc import Iterator

from muzero_jax.records.chess_sheet import ChessSheet
from muzero_jax.records.extra import library
from muzero_jax.records.fen import uci_action
from muzero_jax.records.record import Record, Unreadable, check_size, decode

_NEXT_GAME = re.compile(r'\n(?:[ \t]*+\n[ \t]*+(?=\[\w++[ ]")|(?=\[Event[ ]"))')
_TOKEN = re.compile(
    rf"""
    \[\s*+(?P<tag>[\w+#=:-]++)\s*+"(?P<value>[^\n]{{0,4096}}?)"[ \t]*\]
    | (?P<comment>\{{(?:[^}}\n]++|(?!{_NEXT_GAME.pattern})\n)*+\}}?)
    | (?P<remark>;[^\n]*+|(?<![^\n])%[^\n]*+|\$\d++|e\.p\.|\xef\xbb\xbf)
    | (?P<number>\d++)\s*+[.\u2026]++
    | (?P<result>1-0|0-1|1/2-1/2|1/2|\xbd-\xbd|\*)
    | (?P<parenthesis>[()])
    | (?P<word>[^\s(){{;$.*\ufeff\x1a]++)
    """,
    re.VERBOSE,
)
# Bare move numbers, a novelty, and assessments such as +/- and !?
_NO_MOVE = re.compile(r"[1-9]\d*|N|(?!--)[-+=/!?#~\xb1\u2026\u2213\u221e\u2a71\u2a72]+")
_OUTCOMES = {"1-0": 1.0, "0-1": -1.0, "1/2-1/2": 0.0, "1/2": 0.0, "\xbd-\xbd": 0.0}
_STANDARD = ("", "standard", "chess", "classical", "normal", "from position")


@dataclasses.dataclass
class Game:
    tags: dict[str, str] = dataclasses.field(default_factory=dict)
    moves: list[str] = dataclasses.field(default_factory=list)
    numbers: dict[int, str] = dataclasses.field(default_factory=dict)  # as written, by ply
    result: str = ""


def split(data: bytes) -> Iterator[Game | Unreadable]:
    library("chess")
    text, position = decode(data)[0].replace("\r\n", "\n").replace("\r", "\n").rstrip(), 0
    while position < len(text):
        game, position = _next_game(text, position)
        if isinstance(game, Unreadable) or game.tags or game.moves:
            yield game


def _next_game(text: str, start: int) -> tuple[Game | Unreadable, int]:
    """Also gives the place from which to read on."""
    game, depth, reached, end = Game(), 0, start, len(text)
    try:
        for token in _TOKEN.finditer(text, start):
            before, reached, kind, word = reached, token.start(), token.lastgroup, token[0]
            check_size(len(game.moves), depth, token.end() - start)
            if tag := token["tag"]:
                # Some programs repeat a tag, so that alone does not begin a game.
                repeated = tag in game.tags
                if game.moves or (
                    repeated and (tag == "Event" or _NEXT_GAME.search(text, before, token.end()))
                ):
                    end = reached
                    break
                game.tags[tag] = token["value"]
            elif kind == "comment" and not word.endswith("}"):
                raise Unreadable("a comment is never closed")
            elif kind == "parenthesis":
                depth += 1 if word == "(" else -1
                if depth < 0:
                    raise Unreadable("a variation is closed that was never opened")
            elif kind == "result" and not depth:
                game.result = word
                return game, token.end()
            elif kind == "number" and not depth:
                game.numbers[len(game.moves)] = token["number"]
            elif word[0] == "[" and not game.moves:
                # Read on, and the tags after it would begin a game without its FEN or variant.
                raise Unreadable(f"its tag {word[1:20]!r} is not well-formed")
            elif kind == "word" and not depth and not _NO_MOVE.fullmatch(word):
                game.moves.append(word)
    except Unreadable as error:
        following = _NEXT_GAME.search(text, reached)
        return error, following.end() if following else len(text)
    return Unreadable("a variation is never closed") if depth else game, end


def read(game: Game) -> Record:
    chess, tags = library("chess"), {tag.lower(): value for tag, value in game.tags.items()}
    if (variant := tags.get("variant", "")).lower() not in _STANDARD:
        raise Unreadable(f"it is of the variant {variant[:40]!r}")
    if tags.get("setup") == "1" and "fen" not in tags:
        raise Unreadable("it starts from a set-up, but has no FEN")
    try:
        board = chess.Board(tags.get("fen") or chess.STARTING_FEN)
    except ValueError:
        raise Unreadable(f"{tags['fen'][:100]!r} is not a FEN") from None
    if board.has_chess960_castling_rights():
        raise Unreadable("it is of the variant Chess960")
    # python-chess drops the castling rights and the en passant square that cannot be used.
    start = ChessSheet(board.fen()).start if "fen" in tags else None
    white_first, actions = board.turn, []
    for ply, word in enumerate(game.moves):
        # After a FEN, people number the moves in several ways.
        written = game.numbers.get(ply)
        if written and "fen" not in tags and written.lstrip("0") != str(ply // 2 + 1):
            raise Unreadable(f"move {ply // 2 + 1} is numbered {written[:20]}")
        try:
            move = board.parse_san(word.rstrip("!?+#=/~").removesuffix("ep"))
        except ValueError:
            move = None
        if not move:
            number = f"{board.fullmove_number}{'.' if board.turn else '...'}"
            raise Unreadable(f"{number} {word[:20]!r} is not a legal move")
        actions.append(uci_action(move.uci(), not board.turn))
        board.push(move)
    outcomes = {_OUTCOMES[x] for x in (game.result, tags.get("result", "")) if x in _OUTCOMES}
    if len(outcomes) > 1:
        raise Unreadable("its Result tag and its moves end with different results")
    for_white = outcomes.pop() if outcomes else None
    return Record("chess", start, actions, for_white if white_first else for_white and -for_white)
