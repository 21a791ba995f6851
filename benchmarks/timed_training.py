"""One timed training of time_to_strength.py, which starts this file as a process of its own.

It writes weights/SECONDS.msgpack into the job's folder as it goes, and judges nothing.
"""

import dataclasses
import sys
import time
from pathlib import Path
from unittest import mock

import flax.serialization
import jax

PLAIN, CARTPOLE = "plain", "muzero-cartpole"
EARLY_SECONDS = 120


@dataclasses.dataclass
class Keeper:
    """Keeps weights at lengthening intervals, under the time by which they existed."""

    folder: Path
    started: float
    early_gap: float  # as a share of the time so far
    due: float = 0.0

    @property
    def seconds(self):
        return time.monotonic() - self.started

    def keep(self, params):
        data, now = flax.serialization.to_bytes(params), self.seconds
        (self.folder / f"{now:09.3f}.msgpack").write_bytes(data)
        self.due = now + max(2, now * (self.early_gap if now < EARLY_SECONDS else 0.3))

    def offer(self, params):
        if self.seconds >= self.due:
            self.keep(params)


def kept_weights(job):
    return {float(file.stem): file for file in sorted((job / "weights").iterdir())}


def read_weights(file):
    return jax.device_put(flax.serialization.msgpack_restore(file.read_bytes()))


def plain_connect_four():
    import pgx
    from plain_loop import PlainLoop

    return PlainLoop(pgx.make("connect_four"))


def train_plain(seed, minutes, keeper):
    loop = plain_connect_four()
    state = loop.init(jax.random.key(seed))
    while (share_done := keeper.seconds / (60 * minutes)) < 1:
        keeper.offer(state.params)
        state = jax.block_until_ready(loop.iterate(state, share_done))
    keeper.keep(state.params)


def train_preset(name, seed, minutes, keeper, out):
    import muzero_jax
    from muzero_jax.training import run

    # A run saves its weights only with a whole checkpoint, and one of those every few seconds
    # would slow it. So they are copied on their way into an iteration.
    class Watched(run.Loop):
        def __post_init__(self):
            super().__post_init__()
            step = self.step

            def watched(state, *rest):
                keeper.offer(state.learner.average)
                return step(state, *rest)

            self.step = watched

    config = muzero_jax.preset(name, seed=seed)
    with mock.patch.object(run, "Loop", Watched):
        done = muzero_jax.train(config, out, minutes=minutes, quiet=True, started=keeper.started)
    keeper.keep(done.agent.params)


def main(name, seed, minutes, job, started):
    (weights := job / "weights").mkdir()
    if name == PLAIN:  # only its last weights are compared, and they are slow to judge
        train_plain(seed, minutes, Keeper(weights, started, early_gap=0.6))
    else:
        train_preset(name, seed, minutes, Keeper(weights, started, early_gap=0.1), job / "run")


if __name__ == "__main__":
    name, seed, minutes, job, started = sys.argv[1:]
    main(name, int(seed), float(minutes), Path(job), float(started))
