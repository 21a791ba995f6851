"""Sequential halving in waves against one simulation at a time: learning, strength and speed."""

import dataclasses
import timeit
from pathlib import Path

import jax
import tyro

import muzero_jax


def seconds_per_search(agent, batch_size):
    _, step = jax.jit(agent.task.env(batch_size).reset)(jax.random.key(0))
    return min(timeit.repeat(lambda: agent.decide(step, 32), number=1, repeat=20))


def main(
    preset: str = "alphazero-connect4",
    out: Path = Path("runs/waves"),
    minutes: float = 1.5,
    seed: int = 0,
    games: int = 400,
):
    plain, waves = (
        muzero_jax.train(
            muzero_jax.preset(preset, {"agent.search.waves": flag}, seed=seed, eval_every=None),
            out / f"{preset}-{name}",
            minutes=minutes,
        )
        for name, flag in (("plain", False), ("waves", True))
    )
    print(f"Iterations: {waves.iteration} with waves, {plain.iteration} without")
    trained_with_waves = dataclasses.replace(plain.agent, params=waves.agent.params)
    print(f"Trained with waves, same search: {trained_with_waves.match(plain.agent, games, 32)}")
    searching_in_waves = dataclasses.replace(waves.agent, params=plain.agent.params)
    print(f"Searching in waves, same weights: {searching_in_waves.match(plain.agent, games, 32)}")
    for size in (1, 256):
        ratio = seconds_per_search(plain.agent, size) / seconds_per_search(waves.agent, size)
        print(f"Batch {size}: waves run {ratio:.2f} times as fast")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
