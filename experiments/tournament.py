"""A round robin between agents of one game, rated in Elo over the first player named.

    python -m experiments.tournament rollouts:1000 runs/dqn runs/zero --alphago runs/alphago

Players are runs' folders, or any opponent of `muzero-jax eval`. At least one must be a run.
"""

import contextlib
import itertools
import sys
from pathlib import Path

import tyro

import muzero_jax
from experiments.alphago.seats import load_seat
from muzero_jax.acting.matches.arena import rate
from muzero_jax.core.errors import exit_status


def main(
    players: list[str], /, alphago: Path | None = None, games: int = 20, simulations: int = 32
):
    """Each pair plays `games`. Every agent that searches gets `simulations` for a move."""
    runs = [name for name in players if Path(name).is_dir()]
    if not runs or len(players) + (alphago is not None) < 2:
        raise SystemExit("Name two players or more, and a run's folder among them.")
    host = muzero_jax.load(runs[0])
    with contextlib.ExitStack() as stack:
        seats = [
            stack.enter_context(contextlib.closing(host.opponent(name, games, simulations)))
            for name in players
        ]
        if alphago is not None:
            seats.append(load_seat(alphago, host.task, simulations))

        def show(done, total, match):
            result = f"+{match.wins} ={match.draws} -{match.losses}"
            print(f"{done} of {total}: {' v '.join(match.names)} {result}", file=sys.stderr)

        pairs = list(itertools.combinations(range(len(seats)), 2))
        for seat, elo, radius in zip(
            seats, *rate(host.task, seats, pairs, games, 0, show), strict=True
        ):
            print(f"{seat.name}: {elo:+.0f} ± {radius:.0f}")


if __name__ == "__main__":
    raise SystemExit(exit_status("tournament", lambda: tyro.cli(main, description=__doc__)))
