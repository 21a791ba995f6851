"""Trains on each game of the Atari-100k suite, and tabulates the scores beside published ones.

The same command again resumes, and skips what is finished.
"""

import dataclasses
import json
import statistics
from pathlib import Path

import tyro

import muzero_jax
from muzero_jax.core.errors import exit_status
from muzero_jax.envs.hosts.atari_scores import ATARI_100K, BASELINES, human_normalised

COLUMNS = ("Random", "Human", "MuZero, published", "EfficientZero, published", "Here")


def score(config, folder, steps, episodes):
    iterations = steps // (config.self_play.envs * config.self_play.steps)
    if not iterations:
        raise SystemExit(f"One iteration of this preset takes more than {steps:,} steps.")
    agent = muzero_jax.train(dataclasses.replace(config, schedule=iterations), folder).agent
    result = folder / f"returns-{episodes}.json"
    if not result.exists():
        result.write_text(json.dumps(agent.returns(episodes).tolist()))
    return statistics.mean(json.loads(result.read_text()))


def table(scores):
    rows = {game: (*BASELINES[game], *ATARI_100K[game], ours) for game, ours in scores.items()}
    normalised = [[human_normalised(x, BASELINES[game]) for x in row] for game, row in rows.items()]
    lines = [("Game", *COLUMNS), ("---",) * 6]
    lines += [(game, *(f"{x:,.1f}" for x in row)) for game, row in rows.items()]
    for name, average in (("Mean", statistics.mean), ("Median", statistics.median)):
        columns = zip(*normalised, strict=True)
        lines.append((f"{name}, human-normalised", *(f"{average(x):.3f}" for x in columns)))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main(
    preset: str = "efficientzero-pong",
    out: Path = Path("runs/atari-100k"),
    games: tuple[str, ...] = tuple(ATARI_100K),
    seeds: int = 1,
    steps: int = 100_000,
    episodes: int = 32,
):
    if strangers := set(games) - set(ATARI_100K):
        raise SystemExit(f"{', '.join(strangers)}: not among {', '.join(ATARI_100K)}.")
    if seeds < 1 or not games:
        raise SystemExit("Give at least one seed and one game.")
    scores = {}
    for game in games:
        runs = {
            out / f"{preset}-{game}-{seed}": muzero_jax.preset(
                preset, {"env.name": game}, seed=seed, eval_every=None
            )
            for seed in range(seeds)
        }
        scores[game] = statistics.mean(
            score(config, folder, steps, episodes) for folder, config in runs.items()
        )
        (out / f"{preset}.md").write_text(table(scores))
    print(table(scores), end="")


if __name__ == "__main__":
    raise SystemExit(exit_status("atari_100k", lambda: tyro.cli(main, description=__doc__)))
