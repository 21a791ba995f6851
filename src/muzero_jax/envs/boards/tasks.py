"""Turns the settings for a board game or for MinAtar into a `Task`."""

import dataclasses
import functools
import math
from typing import Any

import jax
from jax import Array

from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import Game, Spec, TimeStep
from muzero_jax.envs.boards import games, referees
from muzero_jax.envs.boards.host import TASK_IDS, HostBoards
from muzero_jax.envs.boards.uncertain import UNCERTAIN
from muzero_jax.envs.chance import SampledChance
from muzero_jax.envs.config import KOMI, Board, MinAtar
from muzero_jax.envs.symmetries import board_symmetries
from muzero_jax.envs.task import Task

_GO_SIZES = {"go_9x9": 9, "go_19x19": 19}
_REPETITION_REFEREES = {
    "gardner_chess": referees.GardnerReferee,
    "chess": referees.ChessReferee,
    "animal_shogi": referees.AnimalShogiReferee,
    "shogi": referees.ShogiReferee,
}


def board_task(config: Board) -> Task:
    _check(config)
    _check_32_bits(config.name)
    task = UNCERTAIN[config.name](config.name) if config.name in UNCERTAIN else _certain(config)
    return dataclasses.replace(task, random_start=config.random_start, masked=True)


def minatar_task(config: MinAtar) -> Task:
    name = f"minatar-{config.name}"
    _check_32_bits(name)
    game = games.plain_game(name, config.max_steps)
    return Task(name, game.spec, game, chance=SampledChance(game))


def _certain(config: Board) -> Task:
    name: str = config.name
    game: Game
    if name in _GO_SIZES:
        size, komi = _go_rules(config)
        name, game = f"go_{size}x{size}", games.go_game(size, komi)
    elif config.encoding == "paper":
        game = games.paper_shogi_game()
    else:
        game = games.named_game(name)
    return Task(
        name,
        game.spec,
        game,
        host=functools.partial(_open, config, game.spec) if config.source == "envpool" else None,
        symmetries=board_symmetries(name, game.spec) if config.symmetries else None,
        playout=_go_playout if config.name in _GO_SIZES else None,
    )


def _go_playout(key: Array, step: TimeStep) -> Array:
    from muzero_jax.envs.fast_go.playouts import random_playout

    return random_playout(jax.random.split(key, len(step.last)), step.game, step.obs.shape[1])


def _go_rules(config: Board) -> tuple[int, float]:
    return config.size or _GO_SIZES[config.name], KOMI if config.komi is None else config.komi


def _open(config: Board, spec: Spec, seeds: list[int]) -> HostBoards:
    name = "go" if config.name in _GO_SIZES else config.name
    options: dict[str, Any] = {"task_id": TASK_IDS[name]}
    referee = referees.Referee()
    if name == "go":
        size, komi = _go_rules(config)
        options |= {"board_size": size, "komi": komi}
        referee = referees.GoReferee(komi)
    elif name in _REPETITION_REFEREES:
        referee = _REPETITION_REFEREES[name](len(seeds), spec.max_steps)
    return HostBoards(options, referee, seeds)


def _check_32_bits(name: str) -> None:
    """pgx mixes its 32-bit arrays with Python's numbers, where JAX wants equal types."""
    if jax.config.values["jax_enable_x64"]:
        raise UsageError(
            f"{name} needs JAX's 32-bit mode, as all the built-in games in JAX do. "
            "Turn off jax_enable_x64, or unset JAX_ENABLE_X64."
        )


def _check(config: Board) -> None:
    name = config.name
    for setting, value in (("size", config.size), ("komi", config.komi)):
        if value is not None and name not in _GO_SIZES:
            raise UsageError(f"Only Go takes a {setting}, and the game is {name}. Leave it unset.")
    if config.komi is not None and not math.isfinite(config.komi):
        raise UsageError(f"A komi of {config.komi} cannot be scored. Give a number such as 7.5.")
    if config.encoding == "paper" and name != "shogi":
        raise UsageError(
            f"Only shogi has the encoding 'paper', and the game is {name}. Use the encoding 'pgx'."
        )
    if config.source != "envpool":
        return
    if config.random_start:
        raise UsageError(
            "envpool cannot start games at random. Set random_start to 0, or use the source 'pgx'."
        )
    if config.encoding == "paper":
        raise UsageError("envpool lacks shogi's encoding 'paper'. Use the source 'pgx'.")
    if name in UNCERTAIN:
        raise UsageError(
            f"envpool is a source only for games without chance, and {name} has it. "
            "Use the source 'pgx'."
        )
