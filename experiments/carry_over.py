"""Do the settings that were tuned on Connect Four help in another game?

Trains a preset and a conventional recipe for the same time, and plays one against the other.
"""

from pathlib import Path
from typing import Literal

import tyro

import muzero_jax

CONVENTIONAL = {
    "agent.network.layers": "dense",
    "agent.prior_temperature": 1.0,
    "replay.steps": 1024,
    "learning.optimiser": "muon",
    "learning.batch_size": 1024,
}
# The best that was found for each on Connect Four, given the above.
OWN_SETTINGS = {
    "alphazero-connect4": {
        "env.random_start": 24,
        "agent.network.blocks": 3,
        "agent.search.value_scale": 0.15,
        "agent.simulations": 24,
        "agent.td_lambda": 0.7,
        "self_play.temperature": 0.0,
        "learning.updates": 24,
        "learning.learning_rate": 6e-3,
    },
    "muzero-connect4": {
        "agent.network.blocks": 2,
        "agent.network.dynamics_blocks": 1,
        "agent.search.value_scale": 0.05,
        "agent.simulations": 12,
        "agent.unroll": 3,
        "self_play.temperature": 1.0,
        "learning.updates": 20,
        "learning.learning_rate": 8e-3,
    },
}


def main(
    preset: Literal["alphazero-connect4", "muzero-connect4"] = "alphazero-connect4",
    game: str = "othello",
    out: Path = Path("runs/carry-over"),
    minutes: float = 2.0,
    seed: int = 0,
    games: int = 200,
):
    tuned, conventional = (
        muzero_jax.train(
            muzero_jax.preset(preset, changes | {"env.name": game}, seed=seed, eval_every=None),
            out / f"{preset}-{game}-{seed}-{name}",
            minutes=minutes,
        )
        for name, changes in (("tuned", {}), ("conventional", CONVENTIONAL | OWN_SETTINGS[preset]))
    )
    print(f"Iterations: {tuned.iteration} tuned, {conventional.iteration} conventional")
    for simulations in (0, 32):
        result = tuned.agent.match(conventional.agent, games, simulations)
        print(f"Tuned against conventional, {simulations} simulations: {result}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
