"""A pipeline's players, as seats for `muzero_jax.acting.matches.arena.play_match`."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Literal

from muzero_jax.acting.config import MAX_SIMULATIONS
from muzero_jax.acting.matches.arena import Match
from muzero_jax.acting.matches.seats import Compiled
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import PyTree
from muzero_jax.envs.task import Task

from .folder import saved_settings
from .parts import Parts
from .players import OnBitboards, Searcher

PolicyName = Literal["supervised", "reinforce", "rollout"]

# A batch is filled with repeats once few games are left, so it is narrow.
_POLICY_WIDTH, _SEARCH_WIDTH = 16, 5


def load_seat(
    folder: str | os.PathLike[str],
    task: Task,
    simulations: int = 0,
    mix: float = 0.5,
    policy: PolicyName = "supervised",
) -> Compiled:
    """The search, with `mix` as the rollouts' share. At 0 simulations, `policy`'s best move."""
    root = Path(folder).expanduser()
    parts = Parts(saved_settings(root))
    if task.name != parts.task.name:
        raise UsageError(f"{root} plays {parts.task.name}, not {task.name}. Choose that game.")
    if not (0 <= simulations <= MAX_SIMULATIONS and 0 <= mix <= 1):
        raise UsageError(
            f"Give simulations from 0 to {MAX_SIMULATIONS:,} and a mix from 0 to 1, "
            f"not {simulations} and {mix}."
        )
    if simulations:
        return search_seat(parts, root, simulations, mix)
    return policy_seat(parts, policy, parts.weights(root, policy))


def policy_seat(parts: Parts, name: str, params: PyTree, temperature: float = 0.0) -> Compiled:
    return Compiled(
        name, _policy_player(parts, name == "rollout", temperature), params, _POLICY_WIDTH
    )


def search_seat(parts: Parts, root: Path, simulations: int, mix: float) -> Compiled:
    used = ["supervised", *["rollout"] * (mix > 0), *["value"] * (mix < 1)]
    params = {name: parts.weights(root, name) for name in used}
    player = OnBitboards(parts.game, Searcher(parts, simulations, mix))
    return Compiled(f"alphago:{simulations}, mix {mix:g}", player, params, _SEARCH_WIDTH)


def tally(match: Match) -> dict[str, int]:
    counts = {name: getattr(match, name) for name in ("wins", "draws", "losses", "distinct_games")}
    return counts | {"aborted": len(match.aborted)}


@functools.cache  # so that seats which differ only in weights share compiled code
def _policy_player(parts: Parts, linear: bool, temperature: float) -> OnBitboards:
    agent = parts.rollout if linear else parts.policy
    return OnBitboards(parts.game, dataclasses.replace(agent, temperature=temperature))
