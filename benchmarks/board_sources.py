"""Times random play from each source of board games, inside a compiled scan.

    python benchmarks/board_sources.py

Rates are steps per second of CPU time, summed over threads, and per second of wall time. For Go,
"plain" is pgx without our corrections.
"""

import dataclasses
import time

import jax
import jax.numpy as jnp
import tyro

from muzero_jax.core.actions import random_legal
from muzero_jax.envs.auto_reset import AutoReset
from muzero_jax.envs.boards import board_task
from muzero_jax.envs.config import Board, GameName

GAMES = ("connect_four", "go_9x9", "go_19x19", "chess", "shogi")


def rates(env, size, steps, seconds):
    def move(carry, key):
        state, step = carry
        state, step = env.step(state, key, random_legal(key, step.legal))
        return (state, step), jnp.sum(step.obs)  # or XLA would leave the observation out

    @jax.jit
    def play(carry, key):
        return jax.lax.scan(move, carry, jax.random.split(key, steps))

    carry, _ = jax.block_until_ready(play(jax.jit(env.reset)(jax.random.key(0)), jax.random.key(0)))
    calls, cpu, wall = 0, time.process_time(), time.perf_counter()
    while time.process_time() - cpu < seconds:
        calls += 1
        carry, _ = jax.block_until_ready(play(carry, jax.random.key(calls)))
    done = calls * steps * size
    return done / (time.process_time() - cpu), done / (time.perf_counter() - wall)


def main(
    games: tuple[GameName, ...] = GAMES, size: int = 64, steps: int = 8, seconds: float = 1.5
) -> None:
    for name in games:
        tasks = {source: board_task(Board(name, source)) for source in ("pgx", "envpool")}
        envs = {source: task.env(size) for source, task in tasks.items()}
        if name.startswith("go_"):
            import pgx

            envs["plain"] = AutoReset(
                dataclasses.replace(tasks["pgx"].game, env=pgx.make(name)), size
            )
        for source, env in envs.items():
            cpu, wall = rates(env, size, steps, seconds)
            print(
                f"{name:14}{source:9}{cpu:10,.0f} by CPU time{wall:10,.0f} by wall time", flush=True
            )


if __name__ == "__main__":
    tyro.cli(main)
