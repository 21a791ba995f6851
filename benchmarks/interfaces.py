"""Times the commands and the public functions, in CPU seconds. See docs/costs.md.

    python benchmarks/interfaces.py ROW... [--preset NAME] [--records PATH]

A command runs twice in new processes: with an empty cache of compiled programs, and then with that
cache. A function runs at its usual size and at ten times it, each time after a call that compiles.
The agent is the preset's, with its first weights.
"""

import argparse
import functools
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import muzero_jax
from muzero_jax.acting.recorded import recorded_rows
from muzero_jax.agents.reanalysis import decide_again
from muzero_jax.core.types import Step
from muzero_jax.envs.boards import board_task
from muzero_jax.envs.catalogue import make_task
from muzero_jax.envs.config import Board, Envpool, Gymnasium
from muzero_jax.play.position import Position
from muzero_jax.play.thinker import Thinker
from muzero_jax.play.web.app import make_app
from muzero_jax.play.web.served import Served
from muzero_jax.records.notation import go_size
from muzero_jax.records.reading import read_records
from muzero_jax.replay.config import Memory
from muzero_jax.replay.ring import Replay
from muzero_jax.training.hardware.compile_cache import UNOPTIMISED
from muzero_jax.training.hardware.devices import WHOLE, Devices
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.run_folder import RunFolder

# Python's arguments, and standard input.
COMMANDS = {
    "presets": ("-m muzero_jax presets", ""),
    "import-search": ("-m muzero_jax.search.policies", ""),
    "train": ("-m muzero_jax train {preset} --out {new} --iterations 1", ""),
    "analyze": ("-m muzero_jax analyze {run} --positions -", "\n"),
    "eval": ("-m muzero_jax eval {run}", ""),
    "serve": ("-m muzero_jax serve {run} --port 0 --no-browser", ""),
    "gtp": ("-m muzero_jax gtp {run}", "genmove b\n"),
    "uci": ("-m muzero_jax uci {run}", "isready\n"),
    "usi": ("-m muzero_jax usi {run}", "isready\n"),
    "report": ("-m muzero_jax report {run} --out {new}.html", ""),
}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
KEY = jax.random.key(0)


class Functions:
    """Each public method takes 1 or 10, and gives a size in words and the work to time."""

    def __init__(self, run: Path, records: str | None) -> None:
        self._run, self._records = run, records
        self._agent = muzero_jax.load(run)

    def load(self, scale):
        return f"{scale} times", lambda: [muzero_jax.load(self._run) for _ in range(scale)]

    def positions(self, scale):
        agent, positions = self._agent, [""] * 1000 * scale
        return f"{len(positions):,} positions", lambda: agent.analyze(positions)

    def match(self, scale):
        return f"{100 * scale:,} games", lambda: self._agent.match(self._agent, 100 * scale)

    def think(self, scale):
        thinker, start, count = self._thinker, Position(self._agent), 800 * scale
        return f"{count:,} simulations", lambda: (thinker.forget(), thinker.think(start, count))

    def page(self, scale):
        """Both requests of a click, for the first move."""
        post, simulations = self._page.post, {1: 64, 10: 1024}[scale]
        moves = Position(self._agent).legal[:1]
        request = {"moves": moves, "simulations": simulations, "iteration": 1}
        return f"{simulations:,} simulations", lambda: [
            post("/api/position", json={"moves": moves}).json["moves"],
            post("/api/move", json=request).json["thought"],
        ]

    def reanalyse(self, scale):
        agent, size = self._agent, 64 * scale
        if agent.config.agent.model != "learned":
            sys.exit("This row needs a preset with a learned model.")
        step = jax.eval_shape(agent.task.env(6 * size).reset, KEY)[1]
        obs, legal, last = jax.tree.map(
            lambda x: np.ones((size, 6, *x.shape[1:]), x.dtype), (step.obs, step.legal, step.last)
        )
        rows = Step(**dict.fromkeys(Step._fields) | {"obs": obs, "legal": legal, "last": last})
        player = agent.player(agent.config.agent.simulations)
        again = jax.jit(functools.partial(decide_again, player, span=slice(None)))
        return f"{size} windows of 6", lambda: again(agent.params, KEY, rows)

    def save(self, scale):
        shelf, parts = self._replay(scale)
        return f"{20 * scale} MB", lambda: (shelf.save(time.time_ns(), parts), shelf.wait())

    def restore(self, scale):
        shelf, parts = self._replay(scale)
        shelf.save(time.time_ns(), parts)
        shelf.wait()
        return f"{20 * scale} MB", lambda: shelf.restore(parts)

    def priorities(self, scale):
        replay = Replay(Memory(steps=1024 * scale, priority=0.6), self._agent.task.spec, 256)

        def update(ring, key):
            drawn = replay.draw(ring, key, 256, 0.0)
            return replay.reprioritise(ring, drawn, drawn.weight), None

        ones, filled = np.ones((1024 * scale, 256), np.float32), np.int32(1024 * scale)
        ring = jax.jit(replay.empty)()._replace(rows={}, priority=ones, filled=filled)
        updates = jax.jit(lambda ring: jax.lax.scan(update, ring, jax.random.split(KEY, 100)))
        return f"100 batches from {ones.size:,} rows", lambda: updates(ring)

    def envpool(self, scale, source=Envpool):
        env = make_task(source("CartPole-v1")).env(64 * scale)
        state, action = jax.jit(env.reset)(KEY)[0], np.zeros(64 * scale, np.int32)
        steps = jax.jit(lambda x: jax.lax.scan(lambda x, _: env.step(x, KEY, action), x, None, 100))
        return f"100 steps of {64 * scale}", lambda: steps(state)

    def gymnasium(self, scale):
        return self.envpool(scale, Gymnasium)

    def records(self, scale):
        games = self._games
        return f"{scale * len(games):,} games", lambda: [
            read_records(self._records) for _ in range(scale)
        ]

    def rows(self, scale):
        name = self._games[0].game
        game = board_task(Board("go_19x19", size=go_size(name)) if go_size(name) else Board(name))
        games = [x._replace(outcome=0.0) for x in self._games[: 32 * scale]]
        return f"{sum(len(x.actions) for x in games):,} moves", lambda: [
            np.asarray(rows.last) for rows in recorded_rows(game.game, games, 32, 16)
        ]

    @functools.cached_property
    def _games(self):
        if self._records is None:
            sys.exit("This row needs --records PATH.")
        return read_records(self._records).games

    @functools.cached_property
    def _thinker(self):
        return Thinker(self._agent, megabytes=512)

    @functools.cached_property
    def _page(self):
        return make_app(Served(self._run)).test_client()

    def _replay(self, scale):
        """Random numbers, which compress no better than a full replay's policies."""
        shelf = Shelf(RunFolder.at(self._run).path / "timed", Devices.of(1), kept=1)
        parts = {"replay": {"policy": np.random.default_rng(0).random(5_000_000 * scale, "f")}}
        return shelf, jax.device_put(parts, jax.NamedSharding(shelf.devices.mesh, WHOLE))


def make_run(preset: str, path: Path) -> None:
    config, folder = muzero_jax.preset(preset), RunFolder.at(path)
    player = muzero_jax.TrainedAgent(config, make_task(config.env), None).player()
    with folder.writing(config, {}):
        shelf = Shelf(folder.checkpoints, Devices.of(1))
        shelf.save(1, {"agent": jax.jit(player.init, compiler_options=UNOPTIMISED)(KEY)})
        shelf.wait()


def time_command(name: str, preset: str, run: Path) -> str:
    (arguments, typed), seconds = COMMANDS[name], []
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{run}-{name}-cache"}
    for attempt in range(2):
        places = {"preset": preset, "run": run, "new": f"{run}-{name}-{attempt}"}
        command = [sys.executable, *(word.format(**places) for word in arguments.split())]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        with subprocess.Popen(command, env=environment, text=True, **PIPES) as process:
            process.stdin.write(typed)
            process.stdin.close()
            for line in process.stdout:
                if line.startswith("Serving"):
                    process.terminate()
        if process.returncode not in (0, -signal.SIGTERM):
            sys.exit(line)
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return "cold {:.1f} s, cached {:.1f} s".format(*seconds)


def time_function(name: str, functions: Functions) -> str:
    figures = []
    for scale in (1, 10):
        size, work = getattr(functions, name)(scale)
        jax.block_until_ready(work())
        started = time.process_time()
        jax.block_until_ready(work())
        figures.append(f"{size}: {time.process_time() - started:.3g} s")
    return "; ".join(figures)


def main() -> None:
    rows = [*COMMANDS, *(name for name in vars(Functions) if not name.startswith("_"))]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", choices=rows, metavar="ROW", help=", ".join(rows))
    parser.add_argument("--preset", default="muzero-connect4")
    parser.add_argument("--records", help="a file of games, for the rows `records` and `rows`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        make_run(options.preset, run)
        functions = Functions(run, options.records)
        for row in options.rows:
            if row in COMMANDS:
                print(f"{row}: {time_command(row, options.preset, run)}", flush=True)
            else:
                print(f"{row}: {time_function(row, functions)}", flush=True)


if __name__ == "__main__":
    main()
