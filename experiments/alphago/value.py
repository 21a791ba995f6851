"""Stage 4: the value network learns from one position of each self-play game.

A second one learns from as many positions of whole games, to show how it overfits.
"""

import jax
import numpy as np
from jax import Array

from muzero_jax.core.types import PyTree
from muzero_jax.replay.ring import Replay, Ring

from .dataset import Dataset, add_rows, fit, losses, replay_for
from .folder import Stage
from .parts import Parts
from .self_play import FIRST, RANDOM, SECOND, Lineup, game_length, play_games

_MOST_TESTED = 8192  # rows of one set


def sample_positions(parts: Parts, stage: Stage) -> None:
    config, length, root = parts.settings.positions, game_length(parts), stage.root
    supervised, reinforced = (parts.weights(root, name) for name in ("supervised", "reinforce"))
    rollout, replays = parts.weights(root, "rollout"), _replays(parts)

    def play(turns: np.ndarray, key: Array) -> PyTree:
        return play_games(parts, config.games, Lineup(supervised, reinforced, turns), rollout, key)

    def one_position(ring: Ring, iteration: int) -> tuple[Ring, dict]:
        """The supervised policy opens, one move is random, and the reinforced policy finishes."""
        moves = np.arange(length)
        at = np.random.default_rng([parts.settings.seed, iteration]).integers(length - 1)
        turns = np.select([moves < at, moves == at], [FIRST, RANDOM], SECOND)
        rows = play(turns, jax.random.fold_in(parts.key("one position"), iteration))
        kept = jax.tree.map(lambda x: x[:, at + 1, None], jax.device_get(rows))
        return add_rows(replays["one_position"], ring, kept), {}

    def whole_games(ring: Ring, iteration: int) -> tuple[Ring, dict]:
        rows = play(np.full(length, SECOND), jax.random.fold_in(parts.key("whole"), iteration))
        return add_rows(replays["whole_games"], ring, rows), {}

    for name, advance, rows in (
        ("one_position", one_position, 1),
        ("whole_games", whole_games, length),
    ):
        iterations = (replays[name].config.steps - 1) // rows
        stage.save(name, stage.iterate(name, replays[name].empty, advance, iterations))


def train(parts: Parts, stage: Stage) -> None:
    """Trains a network on each kind of rows, and tests both on unseen games of both kinds."""
    settings, length, iterations = (
        parts.settings,
        game_length(parts),
        parts.settings.positions.iterations,
    )
    steps = max(int(iterations * (1 - settings.held_out)), 1)
    batches = {"one_position": steps, "whole_games": -(-steps // length)}
    first_tested = {"one_position": steps, "whole_games": batches["whole_games"] * length}
    trains, tests = {}, {}
    for name, replay in _replays(parts).items():
        ring = stage.other("positions").load(name, replay.empty)
        data = Dataset(replay, ring, ~np.asarray(ring.rows["last"])[:-1].T)
        time = np.arange(data.chosen.shape[1])
        trains[name], tests[name] = data.where(time < steps), data.where(time >= first_tested[name])
    trunk = parts.weights(stage.root, "reinforce")["params"]["trunk"]

    def with_trunk(params: PyTree) -> PyTree:
        return {"params": params["params"] | {"trunk": trunk}}

    def error(params: PyTree, data: Dataset) -> float:
        some = np.random.default_rng(0).random(data.chosen.shape) * len(data) < _MOST_TESTED
        return float(losses(parts.value, params, data.where(some))["loss"].mean())

    for name, data in trains.items():
        params = fit(parts, stage, name, parts.value, settings.value, data, with_trunk)
        if name == "one_position":
            stage.save("weights", params)
        figures = {
            "games": settings.positions.games * batches[name],
            "positions": len(data),
            "train_error": error(params, data),
            "test_error": {kind: error(params, test) for kind, test in tests.items()},
        }
        stage.note(**{name: figures})
    outcomes = {k: np.asarray(x.ring.rows["value"])[:-1].T[x.chosen] for k, x in tests.items()}
    stage.note(test_error_of_a_constant={kind: float(x.var()) for kind, x in outcomes.items()})


def _replays(parts: Parts) -> dict[str, Replay]:
    config, length = parts.settings.positions, game_length(parts)
    # Whole games are so few that as many again are played for the test.
    whole = 2 * -(-config.iterations // length) * length
    steps = {"one_position": config.iterations, "whole_games": whole}
    return {name: replay_for(parts.game.spec, config.games, x) for name, x in steps.items()}
