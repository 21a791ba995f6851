import dataclasses
import json

import tyro

from muzero_jax.cli.flags import parse
from muzero_jax.core.errors import UsageError, unknown
from muzero_jax.training.run_folder import RunFolder


@dataclasses.dataclass
class Options:
    """Measure a run's returns, or its results against an opponent. There is no exploration noise."""

    run: tyro.conf.Positional[str]
    """The run's folder."""
    episodes: int | None = None
    """How many to play; 32 by default. A two-player game's returns are against a random opponent."""
    opponent: str | None = None
    """Play a match against this opponent: random."""
    games: int | None = None
    """The length of the match; 100 by default. The sides take turns to start."""
    simulations: int | None = None
    """For each move; 0 is the network alone. By default, the run's agent.play-simulations."""
    seed: int = 0
    json: bool = False
    """Print one JSON object."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "eval", arguments)
    if options.opponent not in (None, "random"):
        raise unknown("opponent", options.opponent, ["random"])
    if (options.games if options.opponent is None else options.episodes) is not None:
        raise UsageError("Use --games with --opponent, and --episodes without.")
    if not 0 <= options.seed < 2**31:
        raise UsageError(f"--seed must be from 0 to {2**31 - 1}, not {options.seed}.")
    RunFolder.at(options.run).describe()

    from muzero_jax.training.trained import load

    agent = load(options.run)
    if options.opponent is None:
        episodes = 32 if options.episodes is None else options.episodes
        mean = float(agent.returns(episodes, options.simulations, options.seed).mean())
        result, text = (
            {"mean_return": mean, "episodes": episodes},
            f"Mean return {mean:.4g} over {episodes} episodes.",
        )
    else:
        games = 100 if options.games is None else options.games
        match = agent.against_random(games, options.simulations, options.seed)
        result = dataclasses.asdict(match)
        text = (
            f"{match.wins} wins, {match.draws} draws and {match.losses} losses in {match.distinct_games} "
            f"distinct games. Elo {match.elo:+.0f} ({match.elo_low:+.0f} to {match.elo_high:+.0f})."
        )
    print(json.dumps(result) if options.json else text)
