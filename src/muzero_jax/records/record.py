"""A recorded game, and what the readers of all formats share."""

from typing import NamedTuple

import charset_normalizer

from muzero_jax.records.sheets import SetUp

MAX_MOVES = 10_000
MAX_DEPTH = 10_000  # of variations. Some servers nest one for each move.
MAX_GAME_BYTES = 8 * 2**20


class Record(NamedTuple):
    game: str  # a task's name
    start: SetUp | None  # None is the usual start
    actions: list[int]  # for shogi, in pgx's encoding
    outcome: float | None  # 1, 0 or -1 for the first mover, or None where the file has no result
    komi: float | None = None
    source: str = ""


class Unreadable(ValueError):
    """Why a file or a game is skipped."""


def check_size(moves: int = 0, depth: int = 0, length: int = 0) -> None:
    if moves > MAX_MOVES:
        raise Unreadable(f"it has more than {MAX_MOVES:,} moves")
    if depth > MAX_DEPTH:
        raise Unreadable(f"its variations are nested more than {MAX_DEPTH:,} deep")
    if length > MAX_GAME_BYTES:
        raise Unreadable(f"one game takes more than {MAX_GAME_BYTES >> 20} MiB")


def decode(data: bytes, legacy: str = "latin_1") -> tuple[str, str]:
    """The text and its encoding, which is Unicode or else `legacy`.

    Where the syntax is ASCII, Latin-1 serves for any other encoding, since no name is kept.
    """
    match = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=64,
        threshold=float("inf"),
        cp_isolation=["utf_8", "utf_16", legacy],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise Unreadable("its encoding is not recognised. Save it as UTF-8")
    return str(match), match.encoding
