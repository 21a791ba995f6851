"""Runs the stages that are not finished yet."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import filelock

from muzero_jax.core.errors import UsageError, unknown
from muzero_jax.training.config import from_dict, to_dict
from muzero_jax.training.hardware import compile_cache

from . import matches, planes, reinforce, supervised, value
from .folder import STAGES, Stage
from .parts import Parts
from .settings import Pipeline


def run(
    settings: Pipeline, out: Path, records: Sequence[Path] = (), stages: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """Runs `stages`, or else all of them, and returns their reports."""
    settings, out = from_dict(to_dict(settings), Pipeline), out.expanduser()
    records = [path.expanduser().resolve() for path in records]
    for name in set(stages) - set(STAGES):
        raise unknown("stage", name, STAGES)
    names = [name for name in STAGES if name in stages or not stages]
    _check(settings, out, records, names)
    steps = {
        "planes": functools.partial(planes.run, paths=records),
        "supervised": supervised.run,
        "rollout": supervised.run,
        "reinforce": reinforce.run,
        "positions": value.sample_positions,
        "value": value.train,
        "search": matches.run,
    }
    compile_cache.enable()
    parts = Parts(settings)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(out / ".lock", blocking=False):
            for name in names:
                if not (stage := Stage(out, name)).finished:
                    stage.begin(settings)
                    steps[name](parts, stage)
                    stage.note(finished=True)
    except filelock.Timeout:
        raise UsageError(f"Another process is training in {out}. Stop it first.") from None
    return {name: Stage(out, name).report for name in names}


def _check(settings: Pipeline, out: Path, records: list[Path], names: list[str]) -> None:
    first = Stage(out, "planes")
    # A lock is no sign of a pipeline: a training run has one too.
    is_ours = any(Stage(out, name).begun for name in STAGES)
    if not is_ours and out.exists() and any(x.name != ".lock" for x in out.iterdir()):
        raise UsageError(f"{out} holds other files. Choose a new or empty folder.")
    for name in names:
        if not (stage := Stage(out, name)).finished:
            stage.check_nothing_built_on()
    if not first.finished:
        if "planes" not in names:
            first.require()
        if not records:
            raise UsageError("The first stage needs recorded games. Give them with --records.")
        return  # nothing is kept of an unfinished first stage, so any settings will do
    if records and [str(path) for path in records] != first.report["records"]:
        raise UsageError(
            f"{out} was made from {', '.join(first.report['records'])}. "
            "Leave out --records to go on with those, or choose another folder."
        )
    for name in names:
        Stage(out, name).check_fits(settings)
