"""Finds the files of records in folders and archives. Archives are read in memory."""

import bz2
import dataclasses
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from muzero_jax.records.record import Unreadable

MAX_FILE_BYTES = 256 * 2**20
MAX_EXPANSION = 200  # of an archive, once it has given that many bytes
MAX_NESTING = 3  # archives within archives

_TARS = (".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# Likely to hold games, so listed where other files are passed over.
_UNSUPPORTED = (".ki2", ".ki2u", ".gib", ".ngf", ".ugf", ".cbh", ".cbv", ".7z", ".rar", ".zst")
# zipfile raises RuntimeError for a password and for an unknown method.
_DAMAGE = (
    OSError, EOFError, ValueError, RuntimeError,
    tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError,
)  # fmt: skip

# A file's name, the suffix that gives its format, and its bytes or the reason for having none.
Found = tuple[str, str, bytes | Exception]


class _Bomb(Exception):
    """Ends the reading of the outermost archive."""


@dataclasses.dataclass
class Finder:
    suffixes: Collection[str]
    _seen: set[str] = dataclasses.field(default_factory=set)
    _allowance: int = 0

    def find(self, path: Path) -> Iterator[Found]:
        """A file that is reached twice is given once."""
        if (real := os.path.realpath(path)) in self._seen:
            return
        self._seen.add(real)
        try:
            if path.is_dir():
                for child in sorted(path.iterdir()):
                    if child.name[0] != "." if child.is_dir() else self._wanted(child.name):
                        yield from self.find(child)
                return
            if not path.is_file():
                raise Unreadable("it is not a regular file")
            size = path.stat().st_size
            self._allowance = max(MAX_FILE_BYTES, MAX_EXPANSION * size)
            with path.open("rb") as file:
                yield from self._open(str(path), path.name.lower(), file, size, 0)
        except _Bomb:
            reason = f"it unpacks to more than {MAX_EXPANSION} times its size"
            yield str(path), "", Unreadable(reason)
        except _DAMAGE as error:
            yield str(path), "", error

    def _wanted(self, name: str) -> bool:
        kinds = (*self.suffixes, *_TARS, *_COMPRESSED, *_UNSUPPORTED, ".zip")
        # macOS keeps each file's attributes beside it, under its name after "._".
        return name.lower().endswith(kinds) and not PurePosixPath(name).name.startswith("._")

    def _open(
        self, name: str, kind: str, file: IO[bytes], size: int, depth: int
    ) -> Iterator[Found]:
        """`kind` is the name in lower case, less the suffixes that have been undone."""
        stem, suffix = os.path.splitext(kind)
        if suffix in self.suffixes:
            yield name, suffix, _read(file, size)
        elif suffix in _UNSUPPORTED or not self._wanted(kind):
            known = ", ".join(self.suffixes)
            raise Unreadable(f"only {known} are read, alone or in zip, tar, gz, bz2 or xz")
        elif depth >= MAX_NESTING:
            raise Unreadable(f"archives are nested more than {MAX_NESTING} deep")
        elif kind.endswith(_TARS):
            yield from self._tar(name, file, depth)
        elif suffix == ".zip":
            with zipfile.ZipFile(file) as archive:
                for entry in archive.infolist():
                    if self._wanted(entry.filename):
                        self._spend(entry.file_size)
                        member = f"{name}/{entry.filename}"
                        yield from self._member(member, archive.open, entry, entry.file_size, depth)
        else:
            data = _read(_COMPRESSED[suffix](file), 0)
            self._spend(len(data))
            yield from self._open(name, stem, io.BytesIO(data), len(data), depth + 1)

    def _tar(self, name: str, file: IO[bytes], depth: int) -> Iterator[Found]:
        with tarfile.open(fileobj=file) as archive:
            for entry in archive:
                self._spend(entry.size + tarfile.BLOCKSIZE)
                if entry.isfile() and self._wanted(entry.name):
                    member = f"{name}/{entry.name}"
                    yield from self._member(member, archive.extractfile, entry, entry.size, depth)
            # tarfile takes a damaged or missing header for the end, which is really zeros.
            rest = archive.fileobj.read(2**20) if archive.fileobj else b""
            if not rest or rest.strip(b"\0"):
                raise Unreadable("the archive is damaged or cut short")

    def _member(
        self, name: str, extract: Callable[[Any], Any], entry: Any, size: int, depth: int
    ) -> Iterator[Found]:
        try:
            with extract(entry) as file:
                content = io.BytesIO(_read(file, size))
            yield from self._open(name, name.lower(), content, size, depth + 1)
        except _DAMAGE as error:
            yield name, "", error

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise _Bomb


def _read(file: IO[bytes], size: int) -> bytes:
    """`size` is 0 where it is not known."""
    data = b"" if size > MAX_FILE_BYTES else file.read((size or MAX_FILE_BYTES) + 1)
    if max(size, len(data)) > MAX_FILE_BYTES:
        raise Unreadable(f"it is larger than {MAX_FILE_BYTES >> 20} MiB. Split it")
    return data
