"""A game of chess, written as PGN."""

from muzero_jax.core.errors import UsageError
from muzero_jax.records.base_sheet import Sheet, by_colour, one_line, score
from muzero_jax.records.extra import library
from muzero_jax.records.fen import START, Fen, uci_action, uci_name


class ChessSheet(Sheet):
    suffix = ".pgn"

    def __init__(self, start: str = "") -> None:
        super().__init__()
        position = Fen().parse(start)
        # EPD has operations in place of the counters, which python-chess's FEN does not allow.
        fields = (start.strip() or START).split(";")[0].split()[:4]
        counters = [str(position.clock), str(position.ply // 2 + 1)]
        self.board = library("chess").Board(" ".join(fields + counters))
        if self.board.was_into_check():
            raise UsageError("the side that is not to move is in check.")
        self.start = None if self.board.fen() == START else position

    def name(self, action: int) -> str:
        black = not self.board.turn
        origin = library("chess").parse_square(uci_name(action, black, False)[:2])
        return uci_name(action, black, bool(self.board.pawns >> origin & 1))

    def action(self, name: str) -> int:
        try:
            move = self.board.parse_uci(name.lower())
        except ValueError:
            move = None
        if not move:
            raise UsageError(f"{name[:20]!r} is not a legal move here. Write moves such as e2e4.")
        return uci_action(move.uci(), not self.board.turn)

    def text(self, first: str, second: str, outcome: float | None, comment: str = "") -> str:
        white, black, outcome = by_colour(not self.board.root().turn, first, second, outcome)
        game = library("chess.pgn").Game.from_board(self.board)
        game.headers.update(White=white, Black=black, Result=score(outcome))
        game.end().comments = [one_line(comment)] if comment else []
        return f"{game}\n\n"

    def _play(self, action: int, name: str) -> None:
        self.board.push_uci(name)

    def _take_back(self) -> None:
        self.board.pop()
