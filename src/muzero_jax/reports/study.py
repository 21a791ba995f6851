"""Measures one run."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from muzero_jax.acting.matches.arena import play_match
from muzero_jax.core.intervals import interval
from muzero_jax.reports.budget import Budget
from muzero_jax.reports.probing import Probe, probe, why_no_probe
from muzero_jax.training.ladder import Rating, ladder, saved_iterations
from muzero_jax.training.trained import TrainedAgent

_RUNGS = 5


class Subject(NamedTuple):
    name: str
    path: str
    agent: TrainedAgent
    metrics: list[dict[str, Any]]


class Strength(NamedTuple):
    """Elo over the opponent, or with one player the mean return, with a 95% interval."""

    simulations: int
    mean: float
    low: float
    high: float
    results: str


@dataclasses.dataclass(frozen=True)
class Study:
    number: int  # from 1
    run: Subject
    strength: list[Strength]
    ladder: list[Rating]
    probe: Probe | None
    no_probe: str | None  # why

    @property
    def label(self) -> str:
        return f"{self.number}. {self.run.name}"

    @property
    def two_players(self) -> bool:
        return self.run.agent.task.spec.num_players == 2

    @property
    def searches(self) -> bool:
        return self.run.agent.config.agent.play_simulations > 0


def study(
    number: int,
    run: Subject,
    effort: float,
    opponent: str | None,
    seed: int,
    say: Callable[[str], None],
) -> Study:
    agent, spec = run.agent, run.agent.task.spec
    lengths = [line["episode_length"] for line in run.metrics if "episode_length" in line][-5:]
    # Self-play's episodes are shorter where they start at random.
    length = (
        sum(lengths) / len(lengths) + agent.task.random_start / 2 if lengths else spec.max_steps
    )
    convolves = agent.config.agent.network.layers == "conv"
    budget = Budget.of(spec, max(length, 1), convolves, effort)
    counts = budget.simulations(agent.config.agent.play_simulations)
    if spec.num_players == 2:
        strength = _matches(agent, counts, budget.games, opponent, seed, say)
    else:
        strength = [_returns(agent, count, budget.games, seed, say) for count in counts]
    ratings = []
    if spec.num_players == 2 and saved_iterations(run.path):
        say("rating its saved agents")
        ratings = ladder(run.path, budget.games, 0, _RUNGS, seed, agent)
    reason = why_no_probe(agent)
    found = None if reason else probe(agent, budget, seed, say)
    return Study(number, run, strength, ratings, found, reason)


def _matches(
    agent: TrainedAgent,
    counts: list[int],
    games: int,
    opponent: str | None,
    seed: int,
    say: Callable[[str], None],
) -> list[Strength]:
    found = []
    other = agent.seat(games, 0) if opponent is None else agent.opponent(opponent, games)
    with contextlib.closing(other):
        for count in counts:
            if opponent is None and not count:
                found.append(Strength(0, 0, 0, 0, "the opponent itself"))
                continue
            say(f"{games} games at {count} simulations")
            match = play_match(agent.task, agent.seat(games, count), other, games, seed)
            results = (
                f"{match.wins} won, {match.draws} drawn, {match.losses} lost; "
                f"{match.distinct_games} distinct"
            )
            if match.aborted:
                results += f"; {len(match.aborted)} aborted ({match.aborted[0]['reason']})"
            found.append(Strength(count, match.elo, match.elo_low, match.elo_high, results))
    return found


def _returns(
    agent: TrainedAgent, count: int, episodes: int, seed: int, say: Callable[[str], None]
) -> Strength:
    say(f"{episodes} episodes at {count} simulations")
    returns = agent.returns(episodes, count, seed)
    mean, radius = map(float, interval(returns))
    results = f"{episodes} episodes, from {returns.min():.4g} to {returns.max():.4g}"
    return Strength(count, mean, mean - radius, mean + radius, results)
