"""How much self-play do expert games save MuZero on 9x9 Go?

    python experiments/from_records.py RECORDS... --out runs/records

It trains offline on the records with Reanalyse, then by self-play from those weights. Each agent
on the way plays the final one of a whole run of self-play from nothing.
"""

from pathlib import Path

import tyro

import muzero_jax
from muzero_jax.agents.config import Reanalyse
from muzero_jax.core.errors import exit_status


def main(
    records: list[str],
    /,
    out: Path,
    baseline: Path | None = None,
    offline_iterations: int = 300,
    self_play_iterations: int = 150,
    games: int = 60,
    simulations: int = 8,
):
    """A finished run of muzero-go9 as `baseline` saves training one."""
    config = muzero_jax.preset("muzero-go9")
    offline = {
        "offline": tuple(records),
        "agent.reanalyse": Reanalyse(share=0.0625),
        "agent.td_steps": 8,
        "agent.value_weight": 0.25,
        "schedule": offline_iterations,
        "save_every": offline_iterations,
        "eval_every": None,
    }
    taught = muzero_jax.train(muzero_jax.override(config, offline), out / "offline")
    onward = {
        "start_from": str(taught.path),
        "learning.learning_rate": config.learning.learning_rate / 4,
        "schedule": self_play_iterations,
        "save_every": max(self_play_iterations // 3, 1),
        "eval_every": None,
    }
    warm = muzero_jax.train(muzero_jax.override(config, onward), out / "warm")
    cold = muzero_jax.load(baseline or muzero_jax.train(config, out / "cold").path)

    agent, steps = warm.agent, config.self_play.envs * config.self_play.steps
    print(f"Against {cold.name}, which had only self-play:")
    for iteration in [0, *muzero_jax.saved_iterations(warm.path)]:
        loaded = muzero_jax.load(warm.path, iteration=iteration) if iteration else taught.agent
        agent.params = loaded.params
        match = agent.match(cold, games, simulations)
        print(
            f"records, then {iteration * steps:,} steps: won {match.wins} of {games}, "
            f"Elo {match.elo:+.0f} ({match.elo_low:+.0f} to {match.elo_high:+.0f})",
            flush=True,
        )


if __name__ == "__main__":
    raise SystemExit(exit_status("from_records", lambda: tyro.cli(main, description=__doc__)))
