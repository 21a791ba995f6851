"""Trains AlphaZero on Connect Four with UCT, with regularised policy optimisation and with pUCT.

Each trains for the same number of iterations, then plays the pUCT agent with its own search.
"""

from pathlib import Path

import tyro
from search_rules import REGULARISED, UCT

import muzero_jax
from muzero_jax.agents.config import Puct


def main(out: Path = Path("runs/rules"), iterations: int = 80, seed: int = 0, games: int = 400):
    changes = {
        "agent.search": Puct(),
        "agent.simulations": 24,
        "agent.prior_temperature": 1.0,
        "self_play.temperature": 1.0,
        "learning.updates": 12,
    }
    config = muzero_jax.preset("alphazero-connect4", changes, seed=seed, schedule=iterations)
    baseline = muzero_jax.train(config, out / "puct")
    print(f"pUCT: {baseline.metrics[-1]['seconds']:.0f} s")
    for name, search in {"uct": UCT, "regularised": REGULARISED}.items():
        run = muzero_jax.train(config, out / name, search=search)
        print(f"{name}: {run.metrics[-1]['seconds']:.0f} s")
        for simulations in (0, config.agent.simulations):
            match = run.agent.match(baseline.agent, games, simulations)
            print(f"  against pUCT, {simulations} simulations each: {match}")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
