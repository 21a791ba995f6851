"""Reads game records from files, folders and archives."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from muzero_jax.core.errors import UsageError
from muzero_jax.records import csa, kif, pgn, sgf
from muzero_jax.records.record import Record, Unreadable
from muzero_jax.records.sources import Finder

__all__ = ["Collection", "Record", "Skipped", "read_records"]

# Each has `split`, from a file's bytes to its games or their faults, and `read`, for one game.
_FORMATS = {".sgf": sgf, ".sgfs": sgf, ".pgn": pgn, ".csa": csa, ".kif": kif, ".kifu": kif}

PathLike = str | os.PathLike[str]


class Skipped(NamedTuple):
    file: str
    reason: str


class Collection(NamedTuple):
    games: list[Record]
    skipped: list[Skipped]


def read_records(
    paths: PathLike | Iterable[PathLike], progress: Callable[[Collection], None] | None = None
) -> Collection:
    """Every game's main line. `progress` is given what has been read so far, after each game."""
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    for path in named:
        if not os.path.exists(os.path.expanduser(path)):
            raise UsageError(f"There is no file or folder {os.fspath(path)!r}.")
    collection, finder = Collection([], []), Finder(_FORMATS)
    for path in named:
        before = len(collection.games) + len(collection.skipped)
        for item in _items(finder, Path(path).expanduser()):
            if isinstance(item, Record):
                collection.games.append(item)
            else:
                collection.skipped.append(item)
            if progress:
                progress(collection)
        if before == len(collection.games) + len(collection.skipped):
            reason = "it holds no records, or only some that were read already"
            collection.skipped.append(Skipped(os.fspath(path), reason))
    return collection


def _items(finder: Finder, path: Path) -> Iterator[Record | Skipped]:
    for name, suffix, content in finder.find(path):
        if isinstance(content, bytes):
            yield from _games(name, _FORMATS[suffix], content)
        elif isinstance(content, Unreadable):
            yield Skipped(name, str(content))
        else:
            cause = getattr(content, "strerror", None) or str(content).partition("\n")[0]
            yield Skipped(name, f"it cannot be read: {cause.rstrip(':')}")


def _games(name: str, format: ModuleType, content: bytes) -> Iterator[Record | Skipped]:
    number = 0
    try:
        for number, game in enumerate(format.split(content), 1):
            try:
                if isinstance(game, Unreadable):
                    raise game
                yield format.read(game)._replace(source=name)
            except (Unreadable, UsageError) as error:  # the latter for an impossible position
                yield Skipped(name, f"game {number}: {str(error).rstrip('.')}")
    except Unreadable as error:
        yield Skipped(name, f"from game {number + 1} on: {error}" if number else str(error))
    else:
        if not number:
            yield Skipped(name, "it holds no game")
