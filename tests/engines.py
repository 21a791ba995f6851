"""What the tests of our engines and of outside ones share."""

import contextlib
import shutil

import jax
import numpy as np

from muzero_jax.acting.matches.seats import Turn
from muzero_jax.core.types import TimeStep
from muzero_jax.envs.config import Board

GO = Board("go_9x9", size=5)


def installed(program):
    return shutil.which(program) or shutil.which(program, path="/usr/games")


@contextlib.contextmanager
def compilations():
    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def turn(*games, legal=None):
    legal = np.ones(5000, bool) if legal is None else legal
    step = TimeStep(None, np.stack([legal] * len(games)), *[None] * 5)
    return Turn(list(range(len(games))), [list(moves) for moves in games], step, 0)
