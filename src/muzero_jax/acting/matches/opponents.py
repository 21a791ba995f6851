"""The opponents that need no run: `random`, `rollouts:N` and outside engines."""

from muzero_jax.acting.config import rollouts_in
from muzero_jax.acting.matches.seats import Compiled, Seat
from muzero_jax.agents.rollouts import RandomPlayer, RolloutPlayer
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.config import EnvConfig
from muzero_jax.envs.task import Task

# Work goes through in batches of about this many tree nodes, so that memory does not grow with it.
_NODES_PER_BATCH = 2**14


def batch_size(count: int, simulations: int) -> int:
    """For `count` searches in equal batches."""
    return -(-count // -(-count // _widest(simulations))) if count else 1


def standard_size(count: int, simulations: int) -> int:
    """One of a few sizes, for counts that vary from call to call: each size is compiled."""
    size = 1
    while size < count:
        size *= 4
    return min(size, _widest(simulations))


def _widest(simulations: int) -> int:
    return max(_NODES_PER_BATCH // (simulations + 8), 1)


def seat_width(games: int, simulations: int) -> int:
    """A side is to move in half of a match's games."""
    return batch_size(min(max(-(-games // 2), 1), 256), simulations)


def standard_seat(spec: str, env: EnvConfig, task: Task, games: int, seconds: float) -> Seat | None:
    """None if `spec` names none of these. Engines get `seconds` for a move."""
    protocol, colon, command = spec.partition(":")
    if colon and protocol in ("gtp", "uci", "usi"):
        from muzero_jax.acting.matches.outside import outside_seat

        return outside_seat(protocol, command, env, task.name, seconds)  # type: ignore[arg-type]
    rollouts = rollouts_in(spec)
    if rollouts is None:
        return None
    if not rollouts:
        return Compiled(spec, RandomPlayer(), None, seat_width(games, 0))
    if task.game is None or task.hidden:
        raise UsageError(f"Rollouts would see what {task.name} hides. Choose another opponent.")
    player = RolloutPlayer(task.game, rollouts, task.playout, task.chance)
    # Playouts cost far more than nodes, and less each in a wider batch.
    return Compiled(spec, player, None, seat_width(games, rollouts // 8))
