import dataclasses
import json
import sys

import tyro

from muzero_jax.cli.flags import check_seed, parse
from muzero_jax.training.storage.run_folder import RunFolder


@dataclasses.dataclass
class Options:
    """Rate a run's saved agents against each other, in Elo over random play."""

    run: tyro.conf.Positional[str]
    """The run's folder."""
    rungs: int = 8
    """How many of its agents to rate, evenly spread."""
    games: int = 64
    """In each match. An agent meets the two below it."""
    simulations: int | None = None
    """For each move; 0 is the network alone. By default, the run's agent.play-simulations."""
    seed: int = 0
    json: bool = False
    """Print one JSON object a line."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "ladder", arguments)
    check_seed(options.seed)
    RunFolder.at(options.run).describe()

    from muzero_jax.training.ladder import ladder

    for rating in ladder(
        options.run,
        options.games,
        options.simulations,
        options.rungs,
        options.seed,
        on_match=lambda done, total: print(f"Match {done} of {total} played.", file=sys.stderr),
    ):
        text = "iteration {}  Elo {:+.0f} ({:+.0f} to {:+.0f})".format(*rating)
        print(json.dumps(rating._asdict()) if options.json else text)
