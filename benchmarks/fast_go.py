"""CPU time of Go on bitboards, from the empty board: playouts, and a step with its 49 planes."""

import time

import jax
import numpy as np
import tyro
from jax import lax

from muzero_jax.core.actions import random_legal
from muzero_jax.envs.boards.games import go_game
from muzero_jax.envs.fast_go.game import FastGo
from muzero_jax.envs.fast_go.patterns import TABLES, pattern_playout
from muzero_jax.envs.fast_go.playouts import random_playout


def report(name, count, function, *arguments):
    compiled = jax.jit(function)
    jax.block_until_ready(compiled(*arguments))
    start = time.process_time()
    jax.block_until_ready(compiled(*arguments))
    print(f"{name}: {1e6 * (time.process_time() - start) / count:.1f} µs")


def main(size: int = 9, games: int = 256):
    fast, key = FastGo(size, 7.5), jax.random.key(0)
    keys = jax.random.split(key, games)
    states = jax.jit(jax.vmap(go_game(size, 7.5).reset))(keys).game
    report("Uniform playout", games, lambda *x: random_playout(*x, size), keys, states)

    start = jax.jit(jax.vmap(fast.reset))(keys)
    weights = {name: np.zeros(entries, np.float32) for name, entries in TABLES.items()}
    report(
        "Pattern playout", games, lambda x: pattern_playout(x, fast.grid, key, start.game), weights
    )

    def move(step, key):
        action = random_legal(key, step.legal)
        return jax.vmap(fast.step, (0, None, 0))(step.game, key, action), None

    moves = jax.random.split(key, size * size)
    report("Step with planes", games * len(moves), lambda x: lax.scan(move, x, moves), start)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
