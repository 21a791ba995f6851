"""One engine that plays all of a match's games, and what becomes of a game when it fails."""

from muzero_jax.acting.matches.outside.clients import (
    RESIGN,
    Client,
    GtpClient,
    Terms,
    UniversalClient,
)
from muzero_jax.acting.matches.outside.process import Fault, Process, Silence
from muzero_jax.acting.matches.seats import Ending, Turn
from muzero_jax.core.errors import UsageError
from muzero_jax.records.sheets import GoSheet, Sheet

_SILENCES_IN_A_ROW = 3  # after so many, the engine is not started again


class OutsideSeat:
    def __init__(
        self, name: str, protocol: str, command: list[str], terms: Terms, empty: Sheet
    ) -> None:
        self.name, self.terms = name, terms
        self._protocol, self._command, self._empty = protocol, command, empty
        self._process: Process | None = None
        self._client: Client | None = None
        self._sheets: dict[int, Sheet] = {}  # by game
        self._silences: list[Silence] = []
        try:
            self._started()
        except Fault as fault:
            raise UsageError(
                f"The engine {name!r} {fault}. Check that this command speaks {protocol.upper()} "
                "and can play this game."
            ) from None

    def choose(self, turn: Turn) -> list[int | Ending]:
        games = zip(turn.games, turn.moves, turn.step.legal, strict=True)
        choices: list[int | Ending] = []
        for game, moves, legal in games:
            sheet = self._sheet(game, moves)
            choice = self._choice(sheet)
            if isinstance(choice, int) and not legal[choice]:
                choice = Ending(f"played {sheet.name(choice)!r}, which is illegal.")
            choices.append(choice)
        return choices

    def close(self) -> None:
        self._stop(politely=True)

    def _choice(self, sheet: Sheet) -> int | Ending:
        if len(self._silences) >= _SILENCES_IN_A_ROW:
            return Ending(
                f"was given up after failing {_SILENCES_IN_A_ROW} times in a row. "
                f"The last time, it {self._silences[-1]}."
            )
        try:
            move = self._started().move(sheet)
        except Fault as fault:
            self._stop(politely=False)
            self._silences = [*self._silences, fault] if isinstance(fault, Silence) else []
            return Ending(f"{fault}.")
        self._silences = []
        if move == RESIGN:
            return Ending("resigned.", resigned=True)
        try:
            return sheet.action(move)
        except UsageError:
            return Ending(f"played {move[:20]!r}, which is illegal.")

    def _started(self) -> Client:
        if self._client is None:
            self._process = process = Process(self._command)
            try:
                self._client = (
                    GtpClient(process, self.terms, self._empty)
                    if isinstance(self._empty, GoSheet)
                    else UniversalClient(self._protocol, process, self.terms)
                )
            except BaseException:
                self._stop(politely=False)
                raise
        return self._client

    def _stop(self, politely: bool) -> None:
        if self._process is not None:
            self._process.close(politely)
        self._process = self._client = None

    def _sheet(self, game: int, moves: list[int]) -> Sheet:
        sheet = self._sheets.get(game)
        if sheet is None or sheet.actions != moves[: len(sheet.actions)]:
            sheet = self._sheets[game] = self._empty.copy()
        for action in moves[len(sheet.actions) :]:
            sheet.push(action)
        return sheet
