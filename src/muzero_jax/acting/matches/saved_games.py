"""Writes a match's games as they end, one to a file, for other programs to open."""

import dataclasses
import os
from pathlib import Path

from muzero_jax.acting.matches.arena import Played
from muzero_jax.core.errors import UsageError
from muzero_jax.envs.config import EnvConfig
from muzero_jax.envs.task import Task
from muzero_jax.records.sheets import Sheet, sheet_of


@dataclasses.dataclass(frozen=True)
class GameFolder:
    path: Path
    blank: Sheet
    names: tuple[str, str]

    @classmethod
    def at(
        cls, path: str | os.PathLike[str], env: EnvConfig, task: Task, names: tuple[str, str]
    ) -> GameFolder:
        if task.uncertain:
            raise UsageError(f"Moves alone cannot record {task.name}. Play without saving games.")
        folder, blank = Path(path).expanduser(), sheet_of(env, task.name)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{path} exists. Choose a new or empty folder for the games.")
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder, blank, names)

    def save(self, game: Played) -> None:
        sheet, sign = self.blank.copy(), 1 if game.started else -1
        for action in game.actions:
            sheet.push(action)
        outcome = None if game.score is None else sign * game.score
        first, second = self.names[::sign]
        text = sheet.text(first, second, outcome, game.ending)
        (self.path / f"{game.number:04}{sheet.suffix}").write_text(text, encoding="utf-8")
