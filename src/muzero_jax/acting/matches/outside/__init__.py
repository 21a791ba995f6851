"""Other people's engines as the arena's opponents, over GTP, UCI or USI."""

import re
import shlex

from muzero_jax.acting.matches.outside.clients import Terms
from muzero_jax.acting.matches.outside.process import find_program
from muzero_jax.acting.matches.outside.seat import OutsideSeat
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.config import Board, EnvConfig
from muzero_jax.records.notation import go_size
from muzero_jax.records.sheets import sheet_of

_GAMES = {"gtp": "Go", "uci": "chess", "usi": "shogi"}
_MOST_SECONDS = 86_400


def outside_seat(
    protocol: str,
    command: str,
    env_config: EnvConfig,
    task_name: str,
    seconds: float = 0.1,
    patience: float = 30,
) -> OutsideSeat:
    """Starts the engine. It gets `seconds` for a move, and `patience` more before it has hung.

    Some words of `command` are for us, and not for the program: `go.movetime=MILLISECONDS`, and for
    UCI and USI `go.nodes=N`, `go.depth=N` and `option.NAME=VALUE`.
    """
    game = "Go" if go_size(task_name) else task_name
    if _GAMES.get(protocol) != game or not isinstance(env_config, Board):
        choices = ", ".join(f"{name}: for {played}" for name, played in _GAMES.items())
        raise UsageError(f"A {protocol}: opponent cannot play {task_name}. There are {choices}.")
    if not 0 < seconds <= _MOST_SECONDS:
        raise UsageError(
            f"An engine's seconds for a move are above 0 and at most {_MOST_SECONDS:,}, "
            f"not {seconds:g}."
        )
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"Cannot split the engine's command, {command!r}: {error}.") from None
    terms, program = Terms(seconds, patience, {}, {}), []
    for word in words:
        if found := re.fullmatch(r"option\.([^=\r\n]+)=([^\r\n]*)", word):
            terms.options[found[1]] = found[2]
        elif found := re.fullmatch(r"go\.(movetime|nodes|depth)=([1-9][0-9]{0,8})", word):
            terms.limits[found[1]] = int(found[2])
        elif re.match(r"(go|option)\..*=", word):
            raise UsageError(
                f"{word!r} is not option.NAME=VALUE, go.movetime=N, go.nodes=N or go.depth=N."
            )
        else:
            program.append(word)
    if not program:
        raise UsageError(f"Give the engine's command after '{protocol}:'.")
    if protocol == "gtp":
        if terms.options or set(terms.limits) - {"movetime"}:
            raise UsageError("GTP has no options, nodes or depth. Give the engine its own flags.")
        terms.seconds = terms.limits.get("movetime", 1000 * seconds) / 1000
    program[0] = find_program(program[0])
    empty = sheet_of(env_config, task_name)
    return OutsideSeat(f"{protocol}:{command}", protocol, program, terms, empty)
