"""Reads the main lines of Go games from SGF."""

import functools
import re
from collections.abc import Iterator

from sgfmill import sgf_grammar, sgf_properties

from muzero_jax.records.go_rules import first_foul
from muzero_jax.records.go_sheet import GoSheet
from muzero_jax.records.record import Record, Unreadable, check_size, decode

Node = dict[str, list[bytes]]

_MAX_PARTS = 500_000
# A value that ends as "(;GM[1]" was cut short, and has run on into the next game.
_VALUE = rb"\[(?:[^\\\](]++|\\.|\((?!;\s*+[A-Z]{2}\[[^\\\[\]]*+\]))*+\]"
_TO_PARENTHESIS = re.compile(rb"(?:[A-Za-z;\s]++|%s)*+([()])" % _VALUE, re.DOTALL)
# The Nihon Ki-in leaves out the first semicolon.
_OPENING = rb"\s*+(?:;|[A-Z]{2}\[)"
_START = re.compile(rb"\(" + _OPENING)
_ROOT_KEY = re.compile(rb"(?<![A-Z])(?:GM|FF|SZ|CA|AP|PB|PW|RE|KM|HA|EV|DT|GN)\[")
# The search for a root's property stops at the next start, which keeps it linear.
_ROOT = re.compile(
    rb"\((?=%s)\s*+;?+(?!\s*+[BW]\[)"
    rb"(?:[A-Za-z\s]|\[(?:[^\\\](]++|\\.|\((?!%s))*+\]){0,400}?%s"
    % (_OPENING, _OPENING, _ROOT_KEY.pattern),
    re.DOTALL,
)
_MOVE = re.compile(rb";\s*+[BW]\[")
# In Shift_JIS, GBK and Big5 a character's second byte can be a backslash or a bracket, and files
# often do not say which they are in. Such a bracket closes a value only if SGF goes on after it.
_AFTER_HIGH_BYTE = re.compile(r"[\x80-\xff]\\*+\]")
_GOES_ON = re.compile(r"\s*+(?:\)\s*?\n|[;()\s]*+(?:[A-Za-z]{0,64}\s*+\[|\Z))")
_SET_UP = {"AE": 0, "AB": 1, "AW": -1}
_RESULT = re.compile(rb"\s*(?:(b)(?:lack)?|(w)(?:hite)?)\s*(?:\+|win|won)|\s*(0|draw|jigo)\s*$")


def split(data: bytes) -> Iterator[bytes | Unreadable]:
    """Each game, without its side variations."""
    text, encoding = decode(data)
    if encoding == "latin_1":
        text = _AFTER_HIGH_BYTE.sub(lambda x: "?]" if _GOES_ON.match(text, x.end()) else "?", text)
    data, position, damaged = text.encode(), 0, False
    # After damage, only a root's properties tell a new game from a variation of the old one. From
    # then on a game stops at the next root, or each that is cut short would cost the whole file.
    stop = len(data)
    while True:
        start = _find(_ROOT if damaged else _START, data, position)
        if not damaged and _MOVE.search(data, position, start):
            damaged = True
            yield Unreadable("its beginning is missing")
            continue
        if start == len(data):
            return
        if damaged or stop <= start:
            stop = _find(_ROOT, data, start + 1)
        try:
            line, position = _main_line(data, start, stop)
            _check_end(data[position : _find(_START, data, position)])
            damaged = False
            yield line
        except Unreadable as error:
            position, damaged = start + 1, True
            yield error


def _find(pattern: re.Pattern[bytes], data: bytes, position: int) -> int:
    found = pattern.search(data, position)
    return found.start() if found else len(data)


def _check_end(after: bytes) -> None:
    """Other text can follow a game, but not more of the game itself."""
    if (_MOVE.search(after) or after.count(b"]") > after.count(b"[")) and not _ROOT_KEY.search(
        after
    ):
        raise Unreadable("it goes on after its last parenthesis. A comment may have a bare ']'")


def _main_line(data: bytes, start: int, stop: int) -> tuple[bytes, int]:
    """The nodes up to the first closing parenthesis, and where the whole game ends."""
    depth, position, line, parts = 0, start, b"", 0
    while found := _TO_PARENTHESIS.match(data, position, stop):
        position, parts = found.end(), parts + 1
        if found[1] == b")" and not line:
            check_size(length=position - start)
            line = data[start:position] + b")" * (depth - 1)
            parts += line.count(b";") + line.count(b"[")
        depth += 1 if found[1] == b"(" else -1
        check_size(depth=depth)
        if parts > _MAX_PARTS:
            raise Unreadable(f"it has more than {_MAX_PARTS:,} nodes, values and variations")
        if not depth:
            return line, position
    raise Unreadable("it is cut short, or is not well-formed SGF")


def read(line: bytes) -> Record:
    if not line[1:].lstrip().startswith(b";"):
        line = b"(;" + line[1:]
    try:
        nodes: list[Node] = list(sgf_grammar.main_sequence_iter(sgf_grammar.parse_sgf_game(line)))
    except ValueError as error:
        raise Unreadable(f"it is not well-formed SGF: {error}") from None

    def first(key: str) -> bytes:
        return next((node[key][0].strip() for node in nodes if key in node), b"")

    if first("GM") not in (b"", b"1"):
        raise Unreadable(f"GM[{_shown(first('GM'))}] is not Go")
    size = _size(first("SZ") or b"19")
    stones, white_first, actions = _moves(nodes, size)
    black, white = ([x for x, colour in stones.items() if colour == sign] for sign in (1, -1))
    if not actions:
        white_first = first("PL").upper() == b"W"
    elif white_first and not black and (_number(first("HA")) or 0) > 1:
        raise Unreadable("it has a handicap, but does not say where the stones are")
    sheet = GoSheet(size, black=black, white=white, white_first=white_first)
    verdict, outcome = first("RE").lower(), None
    if result := _RESULT.match(verdict):
        outcome = 0.0 if result[3] else 1.0 if bool(result[2]) == white_first else -1.0
    if foul := first_foul(sheet, actions):
        ply, why = foul
        forfeits = b"+f" in verdict and outcome == (1 if ply % 2 else -1)
        if ply + 1 < len(actions) or not (forfeits or verdict == b"void"):
            raise Unreadable(f"move {ply + 1}, {sheet.name(actions[ply])}, {why}")
        actions.pop()  # the foul that ended the game is no part of it
    return Record(f"go_{size}x{size}", sheet.start, actions, outcome, _number(first("KM")))


def _moves(nodes: list[Node], size: int) -> tuple[dict[int, int], bool, list[int]]:
    """The stones that are set up, whether White moves first, and moves that alternate."""
    check_size(moves=len(nodes) - 1)
    stones: dict[int, int] = {}
    actions: list[int] = []
    points, white_first, edited = _points(size), False, False
    for node in nodes:
        if not node.keys().isdisjoint(_SET_UP):
            edited = bool(actions)
            if not edited:
                stones |= _set_up(node, size)
        white = "W" in node
        if not white and "B" not in node:
            continue
        values = node["W" if white else "B"]
        if edited:
            raise Unreadable(f"stones are added or removed after move {len(actions)}")
        if len(values) > 1 or (white and "B" in node):
            raise Unreadable(f"the node after move {len(actions)} has several moves")
        if not actions:
            white_first = white
        elif white != (len(actions) + white_first) % 2:
            actions.append(size * size)  # the other side's turn goes by
        action = points.get(values[0].strip())
        if action is None:
            raise Unreadable(f"move {len(actions) + 1}, [{_shown(values[0])}], is off the board")
        actions.append(action)
    check_size(moves=len(actions))
    return stones, white_first, actions


def _set_up(node: Node, size: int) -> dict[int, int]:
    presenter = sgf_properties.Presenter(size, "UTF-8")
    stones: dict[int, int] = {}
    for key, sign in _SET_UP.items():
        values = [value.strip() for value in dict.fromkeys(node.get(key, [])) if value.strip()]
        try:
            points = presenter.interpret(key, values) if values else []
        except ValueError:
            raise Unreadable(f"a stone in {key} is off the board") from None
        for row, column in points:
            point = (size - 1 - row) * size + column
            if stones.get(point, 0) * sign < 0:
                raise Unreadable("a point is set up with both colours")
            stones[point] = sign
    return stones


@functools.cache
def _points(size: int) -> dict[bytes, int]:
    points = {bytes([97 + x % size, 97 + x // size]): x for x in range(size * size)}
    return points | dict.fromkeys([b"", b"tt"], size * size)


def _size(value: bytes) -> int:
    square = re.fullmatch(rb"(\d{1,2})(?::\1)?", value)
    if not square or not 2 <= int(square[1]) <= 19:
        raise Unreadable(f"SZ[{_shown(value)}] is not a square board of 2 to 19 lines")
    return int(square[1])


def _number(value: bytes) -> float | None:
    number = re.fullmatch(rb"[+-]?\d{1,2}(?:[.,]\d{0,20})?", value)
    return float(value.replace(b",", b".")) if number else None


def _shown(value: bytes) -> str:
    return ascii(value[:20].decode(errors="replace"))[1:-1]
