"""A game in progress in its own world's notation, kept on the host."""

from muzero_jax.core.errors import UsageError
from muzero_jax.envs.config import KOMI, Board, EnvConfig
from muzero_jax.records.base_sheet import Sheet
from muzero_jax.records.chess_sheet import ChessSheet
from muzero_jax.records.fen import ChessPosition
from muzero_jax.records.go_sheet import GoPosition, GoSheet
from muzero_jax.records.notation import go_size, move_list
from muzero_jax.records.sfen import ShogiPosition
from muzero_jax.records.shogi_sheet import ShogiSheet

__all__ = [
    "ChessPosition",
    "ChessSheet",
    "GoPosition",
    "GoSheet",
    "SetUp",
    "Sheet",
    "ShogiPosition",
    "ShogiSheet",
    "sheet_for",
    "sheet_of",
]

SetUp = ChessPosition | ShogiPosition | GoPosition


def sheet_for(
    task_name: str, start: str = "", *, paper: bool = False, komi: float | None = None
) -> Sheet:
    """`start` is a FEN or an SFEN, and `paper` is for shogi in AlphaZero's encoding."""
    if task_name == "chess":
        return ChessSheet(start)
    if task_name == "shogi":
        return ShogiSheet(start, paper)
    if start.strip():
        raise UsageError(f"Only chess and shogi start from a written position, not {task_name}.")
    if size := go_size(task_name):
        return GoSheet(size, KOMI if komi is None else komi)
    return Sheet(move_list(task_name))


def sheet_of(env: EnvConfig, task_name: str, start: str = "") -> Sheet:
    """With the encoding and the komi of a run's environment."""
    if not isinstance(env, Board):
        return Sheet()
    return sheet_for(task_name, start, paper=env.encoding == "paper", komi=env.komi)
