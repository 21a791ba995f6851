"""From run folders to a report on disk. Every mistake is found before the slow work."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from muzero_jax.core.errors import UsageError
from muzero_jax.training.storage.metrics import read_metrics
from muzero_jax.training.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from muzero_jax.reports.study import Subject

RunPath = str | os.PathLike[str]

SIGNATURE = '<!doctype html>\n<meta name="generator" content="muzero-jax report">\n'
MAX_RUNS = 40  # that the plots can tell apart
EFFORTS = (0.01, 16)


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def write_report(
    runs: RunPath | Iterable[RunPath] | Mapping[Any, Mapping[str, Any]],
    out: RunPath = "report.html",
    *,
    effort: float = 1.0,
    opponent: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[str], None] = _to_stderr,
) -> Path:
    """Measures the runs, and writes one self-contained HTML file.

    Where runs need a script's own parts, map each to the keywords of `load`, as in
    `{"runs/maze": {"env": Maze()}}`. `effort` multiplies the games played and the decoder's
    training. `opponent` is whom two-player runs meet; by default, their own network with no search.
    Only with `overwrite` is a file replaced that is not an earlier report.
    """
    paths = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if not 1 <= len(paths) <= MAX_RUNS:
        raise UsageError(f"A report takes from 1 to {MAX_RUNS} runs, not {len(paths)}.")
    if not EFFORTS[0] <= effort <= EFFORTS[1]:
        raise UsageError(f"The effort goes from {EFFORTS[0]} to {EFFORTS[1]}, not {effort}.")
    for path in paths:
        RunFolder.at(path).describe()
    file = Path(out).expanduser().resolve()
    _check_target(file, overwrite)

    from muzero_jax.reports.page import render  # these are slow to import
    from muzero_jax.reports.study import study

    subjects = _open(runs if isinstance(runs, Mapping) else {path: {} for path in paths})
    if opponent is not None:
        _check_opponent(opponent, subjects)
    studies = []
    for number, run in enumerate(subjects, 1):
        heading = f"[{number}/{len(subjects)}] {run.name}"

        def say(message: str, heading: str = heading) -> None:
            progress(f"{heading}: {message}")

        studies.append(study(number, run, effort, opponent, seed, say))
    progress("drawing")
    html = SIGNATURE + render(studies, opponent, effort, seed)
    _check_target(file, overwrite)  # minutes have passed
    with tempfile.TemporaryDirectory(prefix=".report", dir=file.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(html.encode(errors="replace"))
        draft.replace(file)
    return file


def _check_target(file: Path, overwrite: bool) -> None:
    if file.exists():
        if not file.is_file():
            raise UsageError(f"{file} is not a plain file. Name one, such as report.html.")
        if not os.access(file, os.R_OK | os.W_OK):
            raise UsageError(f"{file} is protected. Choose another file.")
        with file.open("rb") as earlier:
            start = earlier.read(len(SIGNATURE))
        if start not in (b"", SIGNATURE.encode()) and not overwrite:
            raise UsageError(
                f"{file} exists and is not a report. Choose another file, or give --overwrite."
            )
    try:
        tempfile.TemporaryFile(dir=file.parent).close()
    except OSError as error:
        raise UsageError(
            f"Cannot write in {file.parent}: {error.strerror}. Choose another folder."
        ) from None


def _open(runs: Mapping[Any, Mapping[str, Any]]) -> list[Subject]:
    from muzero_jax.reports.study import Subject
    from muzero_jax.training.trained import load

    # A run that is named twice is studied once.
    folders = {RunFolder.at(path): parts for path, parts in runs.items()}
    names = short_names([folder.path.parts for folder in folders])
    return [
        Subject(name, str(folder.path), load(folder.path, **parts), read_metrics(folder))
        for name, (folder, parts) in zip(names, folders.items(), strict=True)
    ]


def short_names(paths: list[tuple[str, ...]]) -> list[str]:
    """As few of the paths' last parts as tell them apart, with nothing unprintable."""
    length = 1
    while len({parts[-length:] for parts in paths}) < len(set(paths)):
        length += 1
    names = (os.path.join(*parts[-length:]) for parts in paths)
    return ["".join(x if x.isprintable() else "\ufffd" for x in name) for name in names]


def _check_opponent(opponent: str, subjects: list[Subject]) -> None:
    agents = [run.agent for run in subjects if run.agent.task.spec.num_players == 2]
    if not agents:
        raise UsageError("None of these runs plays a two-player game. Leave out the opponent.")
    for agent in agents:
        agent.opponent(opponent, 2).close()
