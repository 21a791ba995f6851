"""A run's metrics, thinned for the page."""

import functools
import math
from typing import Any

import numpy as np

from muzero_jax.training.storage.metrics import read_metrics
from muzero_jax.training.storage.run_folder import RunFolder

MOST_POINTS = 300
_AXES = ("iteration", "env_steps", "seconds")
_FIRST = ("eval_elo", "eval_return", "train_return", "loss", "policy_loss", "value_loss")


def curves_of(folder: RunFolder) -> dict[str, Any]:
    file = folder.path / "metrics.jsonl"
    stat = file.stat() if file.exists() else None
    return _curves(folder, stat and (stat.length, stat.mtime))


@functools.lru_cache(1)
def _curves(folder: RunFolder, version: object) -> dict[str, Any]:
    lines = read_metrics(folder)
    found = {name for line in lines for name in line}.difference(_AXES)
    names = [name for name in _FIRST if name in found] + sorted(found.difference(_FIRST))
    curves = [curve for name in names if (curve := _curve(lines, name))]
    return {"curves": curves, "latest": {x: lines[-1][x] for x in _AXES} if lines else None}


def _curve(lines: list[dict[str, Any]], name: str) -> dict[str, Any] | None:
    """Past `MOST_POINTS`, each point is the mean of some neighbouring lines."""
    rows = [
        [line[column] for column in (*_AXES, name)]
        for line in lines
        if isinstance(line.get(name), int | float) and math.isfinite(line[name])
    ]
    if not rows:
        return None
    parts = np.array_split(np.array(rows, float), min(len(rows), MOST_POINTS))
    columns = np.transpose([part.mean(axis=0) for part in parts]).tolist()
    points = dict(zip((*_AXES, "values"), columns, strict=True))
    return {"name": name, "latest": rows[-1][-1], **points}
