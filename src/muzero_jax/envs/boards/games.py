"""Makes each game, with what is known about its length and its encoding.

Games are cached, so that equal settings share compiled code.
"""

import functools
import importlib
from typing import Any

import jax

from muzero_jax.core.types import Game
from muzero_jax.envs.boards import grids
from muzero_jax.envs.pgx_game import PgxGame

# The steps of these games read neither the observation nor the mask.
_CERTAIN: dict[str, dict[str, Any]] = {
    "tic_tac_toe": {"max_steps": 9, "action_grid": grids.cells(3)},
    "connect_four": {"max_steps": 42},
    "othello": {"max_steps": 128, "action_grid": grids.cells(8)},  # with passes
    "hex": {"max_steps": 122, "action_grid": grids.cells(11)},  # with the swap
    "gardner_chess": {
        "max_steps": 256,
        "action_grid": grids.chess(5, 49),
        "max_legal": 128,  # six queens with 16 moves each, and four other pieces with 8
        "scalar_planes": (113, 114),
    },
    "chess": {
        "max_steps": 512,
        "action_grid": grids.chess(8, 73),
        "max_legal": 218,
        "scalar_planes": (113, 118),
    },
    "animal_shogi": {
        "max_steps": 256,
        "action_grid": grids.shogi(4, 3, 11),
        "scalar_planes": (193,),
    },
    "shogi": {"max_steps": 512, "action_grid": grids.shogi(9, 9, 27), "max_legal": 593},
}
# The classes that correct pgx's, each in the module of its game's name.
_CORRECTED = {"chess": "Chess", "shogi": "Shogi", "animal_shogi": "AnimalShogi"}


@functools.cache
def named_game(name: str) -> PgxGame:
    return PgxGame(_make(name), lean=True, **_CERTAIN[name])


@functools.cache
def go_game(size: int, komi: float) -> PgxGame:
    with jax.ensure_compile_time_eval():
        from muzero_jax.envs.boards.go import Go

    env = Go(size=size, komi=komi)
    return PgxGame(env, 2 * size * size, lean=True, action_grid=grids.cells(size))


@functools.cache
def paper_shogi_game() -> Game:
    with jax.ensure_compile_time_eval():
        from muzero_jax.envs.boards.paper_shogi import PaperShogi

    return PaperShogi(named_game("shogi"))


@functools.cache
def plain_game(name: str, max_steps: int) -> PgxGame:
    """As pgx has it, with its whole state."""
    return PgxGame(_make(name), max_steps)


def _make(name: str) -> Any:
    # pgx builds tables as a game is imported, which must not happen inside a trace.
    with jax.ensure_compile_time_eval():
        if name in _CORRECTED:
            return getattr(importlib.import_module(f"{__package__}.{name}"), _CORRECTED[name])()
        import pgx

        return pgx.make(name)
