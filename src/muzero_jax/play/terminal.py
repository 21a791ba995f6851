"""Plays a board game against typed moves, or shows an episode, in a terminal."""

import itertools
import sys
import time

import numpy as np
from PIL import Image
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from muzero_jax.core.errors import UsageError
from muzero_jax.play.diagram import Diagram, Piece, diagram_of, side_names
from muzero_jax.play.episode import Episode
from muzero_jax.play.position import Position
from muzero_jax.play.thinker import Thinker
from muzero_jax.play.thought import Thought
from muzero_jax.training.trained import TrainedAgent

# The sides that the user plays.
SIDES = {"first": (0,), "second": (1,), "both": (0, 1), "neither": ()}
_HELP = (
    "Type a move, or: moves, hint, undo, new, side first|second|both|neither, "
    "strength SIMULATIONS, help, quit."
)
_TOP_MOVES, _STEP_SECONDS, _STEPS_PER_LINE = 5, 0.06, 100


class Table:
    """A game and its settings. The agent answers each command with as many moves as are its own."""

    def __init__(self, agent: TrainedAgent, side: str, simulations: int | None) -> None:
        self._position, self._start = Position(agent), Position(agent)
        self._thinker = Thinker(
            agent, simulations, capacity=max(simulations or 0, 4096), leaves=1, reuse=False
        )
        self._task, self._names = agent.task.name, side_names(agent.task.name)
        self._mine = SIDES[side]
        self._simulations = min(self._thinker.simulations, self._thinker.capacity)
        if self._simulations < self._thinker.simulations:
            print(f"The tree has room for only {self._simulations} simulations.")

    def run(self) -> None:
        print(_HELP)
        self._answer()
        while True:
            try:
                line = input("> " if sys.stdin.isatty() else "")
            except EOFError:
                return
            word, *rest = line.lstrip("\ufeff").split() or [""]
            if word.lower() in ("quit", "exit"):
                return
            try:
                self._obey(word, " ".join(rest))
            except UsageError as error:
                print(f"{error} Type 'help' for the commands.")

    def _obey(self, word: str, argument: str) -> None:
        position = self._position
        match word.lower(), argument:
            case "", _:
                return
            case "help", _:
                return print(_HELP)
            case "strength", _:
                return self._set_strength(argument)
            case "new", "":
                self._position = self._start.copy()
            case "side", _:
                if argument not in SIDES:
                    raise UsageError(f"The side is one of: {', '.join(SIDES)}.")
                self._mine = SIDES[argument]
            case "undo", "":
                self._undo()
            case _ if position.outcome is not None:
                raise UsageError("The game is over. Use undo or new.")
            case "moves", "":
                return print(" ".join(map(position.sheet.name, position.legal)))
            case "hint", "":
                self._think()
                return None
            case _:
                position.push(f"{word} {argument}".strip())
        return self._answer()

    def _set_strength(self, text: str) -> None:
        most = self._thinker.capacity
        if not (text.isdecimal() and len(text) < 10 and int(text) <= most):
            raise UsageError(f"Strength is from 0 to {most}. For more, start with --simulations.")
        self._simulations = int(text)
        print(f"The agent spends {self._simulations} simulations on a move.")

    def _undo(self) -> None:
        earlier = self._position.copy()
        earlier.undo()
        while earlier.mover not in self._mine:
            earlier.undo()
        self._position = earlier

    def _think(self) -> Thought:
        thought = self._thinker.think(self._position, self._simulations)
        names = [self._position.sheet.name(edge.action) for edge in thought.moves[:_TOP_MOVES]]
        print(thought_text(thought, names))
        return thought

    def _answer(self) -> None:
        position = self._position
        while position.outcome is None and position.mover not in self._mine:
            thought = self._think()
            print(f"{self._names[position.mover]} plays {thought.move}.")
            position.push(thought.action)
        diagram = diagram_of(self._task, position)
        flipped = self._mine == (1,) and diagram.style in ("chess", "shogi")
        print(f"\n{board_text(diagram, flipped)}\n")
        if (outcome := position.outcome) is None:
            print(f"Your move as {self._names[position.mover]}.")
        else:
            print(f"{self._names[outcome < 0]} wins." if outcome else "Draw.")


def thought_text(thought: Thought, names: list[str]) -> str:
    """Lists as many of its moves as have names."""
    lines = [f"  {'move':7}{'prior':>6}{'visits':>8}{'Q':>9}"]
    for name, edge in zip(names, thought.moves, strict=False):
        q = "-" if edge.q is None else f"{edge.q:+.2f}"
        lines.append(f"  {name:7}{edge.prior:6.0%}{edge.visits:8}{q:>9}")
    return "\n".join(
        [*lines * bool(names), f"  value {thought.value:+.2f}, line {' '.join(thought.variation)}"]
    )


def board_text(diagram: Diagram, flipped: bool = False) -> str:
    """In ASCII. The second side's chess and shogi pieces are in lower case."""
    if not diagram.cells:
        return "This game has no drawn board. Type 'moves' for its legal action numbers."

    def letter(piece: Piece) -> str:
        return piece.letter.lower() if piece.side and piece.symbol else piece.letter

    numbered = diagram.style == "tic_tac_toe"
    cells = [
        letter(piece) if piece else str(cell + 1) if numbered else "."
        for cell, piece in enumerate(diagram.cells)
    ]
    width, order = {"shogi": 3, "2048": 7}.get(diagram.style, 2), -1 if flipped else 1
    lines = []
    for row in range(diagram.rows)[::order]:
        name = diagram.row_names[row] if diagram.row_names else ""
        own = cells[row * diagram.columns : (row + 1) * diagram.columns][::order]
        indent = " " * row * (diagram.style == "hex")
        lines.append(f"{indent}{name:>2}" + "".join(x.rjust(width) for x in own))
    if diagram.column_names:
        lines.insert(0, "  " + "".join(x.rjust(width) for x in diagram.column_names[::order]))
    for name, hand in zip(side_names(diagram.style), diagram.hands, strict=False):
        held = " ".join(letter(x.piece) * x.count for x in hand)
        lines.append(f"{name} holds {held or 'nothing'}")
    return "\n".join(lines)


def watch(agent: TrainedAgent, simulations: int | None, seed: int) -> None:
    """Draws the episode where the output is a terminal, and else reports on it now and then."""
    console = Console()
    episode = Episode(agent, seed, drawn=console.is_terminal)
    with Live(console=console, auto_refresh=False) as live:
        while not episode.over:
            due = time.monotonic() + _STEP_SECONDS
            thought = episode.advance(simulations)
            names = [episode.name(edge.action) for edge in thought.moves[:_TOP_MOVES]]
            words = (
                f"Step {episode.steps}, return {episode.score:g}\n{thought_text(thought, names)}"
            )
            if console.is_terminal:
                room = console.width, 2 * max(console.height - words.count("\n") - 3, 4)
                live.update(Group(_screen(episode, room), Text(words)), refresh=True)
                time.sleep(max(due - time.monotonic(), 0))
            elif episode.steps % _STEPS_PER_LINE == 1:
                print(words)
    print(f"Return {episode.score:g} after {episode.steps} steps.")


def _screen(episode: Episode, room: tuple[int, int]) -> Text:
    """A character is two pixels, one above the other."""
    if episode.problem or episode.diagram:
        return Text(board_text(episode.diagram) if episode.diagram else episode.problem)
    picture = episode.picture()
    picture.thumbnail(room, Image.Resampling.BOX)
    pixels, screen = np.asarray(picture), Text()
    for upper, lower in zip(pixels[::2], pixels[1::2], strict=False):
        for pair, alike in itertools.groupby(np.hstack([upper, lower]), np.ndarray.tobytes):
            screen.append("▀" * len(list(alike)), f"#{pair[:3].hex()} on #{pair[3:].hex()}")
        screen.append("\n")
    return screen
