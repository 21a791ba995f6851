"""Stage 1: recorded games become rows of feature planes, in a training set and a test set."""

import functools
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_jax.acting.recorded import recorded_rows, rows_per_lane
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Step
from muzero_jax.envs.fast_go.planes import FIRST_PLANE, as_planes, feature_bits
from muzero_jax.envs.fast_go.position import from_observation
from muzero_jax.envs.fast_go.serial import game_by_game
from muzero_jax.records.reading import read_records
from muzero_jax.records.record import Record
from muzero_jax.replay.ring import Ring

from .dataset import Dataset, add_rows, replay_for
from .folder import Stage
from .parts import Parts

_LANES, _STEPS = 32, 16
_OPENING = 20  # moves


def split(parts: Parts, games: Sequence[Record]) -> dict[str, list[Record]]:
    """Engines repeat games, so those with one opening, in any symmetry, all go to one side."""
    sides: dict[str, list[Record]] = {"train": [], "test": []}
    seen = set()
    for game in games:
        moves = min(parts.symmetries.actions[:, list(game.actions)].tolist())
        if (whole := (repr(game.start), *moves)) not in seen:
            seen.add(whole)
            lot = zlib.crc32(repr((parts.settings.seed, moves[:_OPENING])).encode()) / 2**32
            sides["test" if lot < parts.settings.held_out else "train"].append(game)
    return sides


def run(parts: Parts, stage: Stage, paths: Sequence[Path]) -> None:
    found = read_records(paths)
    # Only the moves are learned, so a game needs no result.
    games = [game._replace(outcome=0.0) for game in found.games if game.game == parts.task.name]
    sides = split(parts, games)
    if not all(sides.values()):
        raise UsageError(
            f"Of the {len(found.games)} games read, {len(games)} are {parts.task.name}, which is "
            "too few to hold some out. Give more records, or their board's --size."
        )
    figures = {"records": [str(path) for path in paths], "games": len(games)}
    figures["skipped"] = len(found.skipped) + len(found.games) - len(games)
    trained_on = np.zeros(0)
    for side, records in sides.items():
        steps = -(-rows_per_lane(records, _LANES) // _STEPS) * _STEPS
        print(f"planes: {len(records):,} games to {side} on", file=sys.stderr)
        ring, (moved, sensible, hashes) = _convert(parts, records, steps)
        if side == "train":
            # A policy cannot play the other moves. In the test they count as misses.
            flags, trained_on = {"chosen": moved & sensible, "new": moved}, hashes
        else:
            flags = {"chosen": moved, "new": ~np.isin(hashes, trained_on)}
        if not flags["chosen"].any():
            raise UsageError(f"The games to {side} on hold no move but passes. Give more records.")
        stage.save(side, (ring, jax.device_put(flags)))
        figures[side] = {"games": len(records), "moves": int(flags["chosen"].sum()), "steps": steps}
    stage.note(**figures)


def load(parts: Parts, root: Path, side: str) -> tuple[Dataset, np.ndarray]:
    """The rows with a move other than a pass, and flags for positions that training lacks."""
    stage = Stage(root, "planes")
    steps = stage.report[side]["steps"]
    replay, blank = replay_for(parts.game.spec, _LANES, steps), np.zeros((_LANES, steps), bool)
    ring, flags = stage.load(side, lambda: (replay.empty(), {"chosen": blank, "new": blank}))
    return Dataset(replay, ring, np.asarray(flags["chosen"])), np.asarray(flags["new"])


def _convert(parts: Parts, records: list[Record], steps: int) -> tuple[Ring, list[np.ndarray]]:
    replay = replay_for(parts.game.spec, _LANES, steps)
    ring, facts = replay.empty(), []
    for rows in recorded_rows(parts.task.game, records, _LANES, _STEPS):
        rows, found = _with_planes(parts, rows)
        ring = add_rows(replay, ring, rows)
        facts.append(jax.device_get(found))
    moved, sensible, halves = (np.concatenate(x, axis=1) for x in zip(*facts, strict=True))
    return ring, [moved, sensible, np.ascontiguousarray(halves).view(np.uint64).min((2, 3))]


@functools.partial(jax.jit, static_argnums=0)
def _with_planes(parts: Parts, rows: Step) -> tuple[Step, tuple[Array, Array, Array]]:
    """Also whether each row is a move, whether a sensible one, and its symmetries' hashes."""
    grid = parts.game.grid
    keys = np.random.default_rng(0).integers(2**32, size=(grid.points, 2, 2), dtype=np.uint32)

    @game_by_game
    def bits(obs: Array, legal: Array) -> Array:
        return feature_bits(grid, from_observation(grid, obs, legal))

    def convert(row: Step) -> tuple[Step, tuple[Array, Array, Array]]:
        planes = as_planes(grid, bits(row.obs, row.legal))
        flat, moved = planes.reshape(grid.points, -1), ~row.last & (row.action < grid.points)
        hashes = jnp.where(flat[:, :2, None], keys[parts.symmetries.cells], 0).sum((1, 2))
        return row._replace(obs=planes), (moved, flat[row.action, FIRST_PLANE["sensible"]], hashes)

    converted = jax.vmap(convert)(jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), rows))
    return jax.tree.map(lambda x: x.reshape(_LANES, _STEPS, *x.shape[1:]), converted)
