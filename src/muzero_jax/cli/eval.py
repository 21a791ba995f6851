import dataclasses
import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tyro

from muzero_jax.cli.flags import check_seed, parse
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.hosts.atari_scores import human_normalised
from muzero_jax.training.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from muzero_jax.training.trained import TrainedAgent

_FOR_MATCHES = ("games", "opponent_simulations", "opening_moves", "save_games")
_SECONDS_BETWEEN_LINES = 10


@dataclasses.dataclass
class Options:
    """Measure a run's returns, or its results against an opponent, with no exploration noise."""

    run: tyro.conf.Positional[str]
    """The run's folder."""
    episodes: int | None = None
    """How many to play; 32 by default. In a two-player game they are against random moves."""
    opponent: str | None = None
    """random, rollouts:N, RUN, RUN@ITERATION, gtp:COMMAND, uci:COMMAND or usi:COMMAND."""
    games: int | None = None
    """The length of the match; 100 by default. The sides take turns to start."""
    simulations: int | None = None
    """For each move; 0 is the network alone. By default, the run's agent.play-simulations."""
    opponent_simulations: int | None = None
    """For an opposing run, in place of --simulations."""
    engine_seconds: float = 0.1
    """For each move of an outside engine. GTP engines take only whole seconds."""
    opening_moves: int | None = None
    """Random moves that each pair of games shares; by default up to 4, and none against random."""
    save_games: Path | None = None
    """A new folder for the match's games, as SGF, PGN, CSA or lists of moves."""
    video: Path | None = None
    """Also write one episode to this GIF."""
    best: bool = False
    """Use the agent with the best evaluation in training, not the latest."""
    iteration: int | None = None
    """Use the agent that was saved at this iteration."""
    seed: int = 0
    json: bool = False
    """Print one JSON object."""


def run(arguments: list[str]) -> None:
    options = parse(Options, "eval", arguments)
    if options.opponent is not None and options.episodes is not None:
        raise UsageError("Use --games with --opponent, and --episodes without.")
    for name in _FOR_MATCHES:
        if options.opponent is None and getattr(options, name) is not None:
            raise UsageError(f"Use --{name.replace('_', '-')} with --opponent.")
    if options.opponent is not None and options.video is not None:
        raise UsageError("--video shows the agent alone. For a match's games, use --save-games.")
    check_seed(options.seed)
    RunFolder.at(options.run).describe()

    from muzero_jax.training.trained import load

    agent = load(options.run, best=options.best, iteration=options.iteration)
    if options.video is not None:
        from muzero_jax.play.video import save_video

        save_video(agent, options.video, options.simulations, options.seed)
    result, text = (_returns if options.opponent is None else _match)(agent, options)
    print(json.dumps(result) if options.json else text)


def _returns(agent: TrainedAgent, options: Options) -> tuple[dict[str, Any], str]:
    episodes = 32 if options.episodes is None else options.episodes
    mean = float(agent.returns(episodes, options.simulations, options.seed).mean())
    result = {"mean_return": mean, "episodes": episodes}
    text = f"Mean return {mean:.4g} over {episodes} episodes."
    if agent.task.baselines is not None:
        result["human_normalised"] = human_normalised(mean, agent.task.baselines)
        text += f" Human-normalised score {result['human_normalised']:.3f}."
    return result, text


def _match(agent: TrainedAgent, options: Options) -> tuple[dict[str, Any], str]:
    from muzero_jax.acting.matches.arena import Played

    games, finished = 100 if options.games is None else options.games, 0
    shown = time.monotonic()

    def show(game: Played) -> None:
        nonlocal finished, shown
        finished += 1
        if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            print(f"{finished} of {games} games played.", file=sys.stderr)
        if game.ending:
            print(f"Game {game.number}, {game.ending}", file=sys.stderr)

    assert options.opponent is not None
    match = agent.match(
        options.opponent,
        games,
        options.simulations,
        options.seed,
        opponent_simulations=options.opponent_simulations,
        engine_seconds=options.engine_seconds,
        opening_moves=options.opening_moves,
        save_games=options.save_games,
        on_game=show,
    )
    interval = f"{match.elo_low:+.0f} to {match.elo_high:+.0f}"
    if not (match.draws or (match.wins and match.losses)):
        interval = (
            f"at least {match.elo_low:+.0f}" if match.wins else f"at most {match.elo_high:+.0f}"
        )
    text = (
        f"{match.wins} wins, {match.draws} draws and {match.losses} losses "
        f"({match.distinct_games} distinct games). "
        f"Elo {match.elo:+.0f} ({interval})."
    )
    if match.aborted:
        text += f" Aborted, and not scored: {len(match.aborted)}."
    return {k: v for k, v in vars(match).items() if k not in ("names", "games")}, text
