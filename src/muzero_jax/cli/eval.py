import dataclasses
import json

import tyro

from muzero_jax.cli.flags import parse
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.atari_scores import human_normalised
from muzero_jax.training.run_folder import RunFolder


@dataclasses.dataclass
class Options:
    """Measure a run's returns, or its results against an opponent, with no exploration noise."""

    run: tyro.conf.Positional[str]
    """The run's folder."""
    episodes: int | None = None
    """How many to play; 32 by default. In a two-player game they are against random moves."""
    opponent: str | None = None
    """Play a match against this opponent: random, or a run's folder."""
    games: int | None = None
    """The length of the match; 100 by default. The sides take turns to start."""
    simulations: int | None = None
    """For each move; 0 is the network alone. By default, the run's agent.play-simulations."""
    best: bool = False
    """Use the agent with the best evaluation in training, not the latest."""
    seed: int = 0
    json: bool = False
    """Print one JSON object."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "eval", arguments)
    if (options.games if options.opponent is None else options.episodes) is not None:
        raise UsageError("Use --games with --opponent, and --episodes without.")
    if not 0 <= options.seed < 2**31:
        raise UsageError(f"--seed must be from 0 to {2**31 - 1}, not {options.seed}.")
    RunFolder.at(options.run).describe()
    rival = None if options.opponent == "random" else options.opponent
    if rival is not None and not RunFolder.at(rival).path.is_dir():
        raise UsageError(f"There is no opponent {rival!r}. Give 'random' or a run's folder.")

    from muzero_jax.training.trained import load

    agent = load(options.run, best=options.best)
    if options.opponent is None:
        episodes = 32 if options.episodes is None else options.episodes
        mean = float(agent.returns(episodes, options.simulations, options.seed).mean())
        result = {"mean_return": mean, "episodes": episodes}
        text = f"Mean return {mean:.4g} over {episodes} episodes."
        if agent.task.baselines is not None:
            result["human_normalised"] = human_normalised(mean, agent.task.baselines)
            text += f" Human-normalised score {result['human_normalised']:.3f}."
    else:
        games = 100 if options.games is None else options.games
        opponent = None if rival is None else load(rival)
        match = agent.match(opponent, games, options.simulations, options.seed)
        result = dataclasses.asdict(match)
        text = (
            f"{match.wins} wins, {match.draws} draws and {match.losses} losses "
            f"({match.distinct_games} distinct games). "
            f"Elo {match.elo:+.0f} ({match.elo_low:+.0f} to {match.elo_high:+.0f})."
        )
    print(json.dumps(result) if options.json else text)
