"""Plays a finished pipeline against `random`, `rollouts:N` or `gtp:COMMAND`."""

import contextlib
import json
from pathlib import Path

import tyro

from muzero_jax.acting.matches.arena import play_match
from muzero_jax.acting.matches.opponents import standard_seat
from muzero_jax.cli.flags import check_seed
from muzero_jax.core.errors import UsageError, exit_status

from .folder import saved_settings
from .parts import Parts
from .seats import PolicyName, load_seat, tally


def main(
    folder: Path,
    /,
    opponent: str,
    games: int = 20,
    simulations: int = 400,
    mix: float = 0.5,
    policy: PolicyName = "supervised",
    seed: int = 0,
    opening_moves: int | None = None,
) -> None:
    """At 0 simulations `policy` plays alone. `mix` is the rollouts' share of a leaf's value."""
    check_seed(seed)
    parts = Parts(saved_settings(folder.expanduser()))
    seat = load_seat(folder, parts.task, simulations, mix, policy)
    other = standard_seat(opponent, parts.board, parts.task, games, seconds=10.0)
    if other is None:
        raise UsageError(f"{opponent!r} is no opponent. Give random, rollouts:N or gtp:COMMAND.")
    with contextlib.closing(other):
        print(json.dumps(tally(play_match(parts.task, seat, other, games, seed, opening_moves))))


if __name__ == "__main__":
    usage = {"prog": "python -m experiments.alphago.versus", "description": __doc__}
    raise SystemExit(exit_status("alphago", lambda: tyro.cli(main, **usage)))
