"""Draws diagrams and MinAtar's screens as images."""

import functools
import importlib.resources

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from muzero_jax.play.diagram import Diagram, Piece

_WIDTH = 400
_OVERSAMPLING = 2  # Pillow does not smooth the edges of shapes
_WOOD, _INK, _LATEST, _RED = "#e6bf7d", "#20242b", "#f0d060", "#e5483c"
_GROUNDS = {
    "tic_tac_toe": "white",
    "hex": "white",
    "connect_four": "#24499c",
    "othello": "#2c8a5c",
    "chess": "#efdcb9",
    "2048": "#bbada0",
}
_CHANNELS = [
    *[(70, 130, 240), (250, 250, 250), (110, 110, 130), (240, 160, 60), (230, 70, 60)],
    *[(70, 200, 130), (190, 110, 230), (250, 220, 80), (80, 210, 220), (240, 140, 180)],
]

Point = tuple[float, float]


def minatar_picture(obs: np.ndarray) -> Image.Image:
    """Each channel has a colour, and the first that is set shows."""
    colours = np.array([*_CHANNELS[: obs.shape[-1]], (18, 21, 27)], np.uint8)
    shown = np.argmax(np.dstack([obs, np.ones(obs.shape[:2])]) > 0, axis=-1)
    return Image.fromarray(colours[shown]).resize((200, 200), Image.Resampling.NEAREST)


def board_picture(diagram: Diagram) -> Image.Image:
    style, hexagonal = diagram.style, diagram.style == "hex"
    slant, row_height = (0.5, 0.866) if hexagonal else (0, 1)
    top = 1 if diagram.hands else 0
    width = diagram.columns + slant * (diagram.rows - 1)
    canvas = _Canvas(
        width, row_height * (diagram.rows - 1) + 1 + 2 * top, _GROUNDS.get(style, _WOOD)
    )
    for cell, piece in enumerate(diagram.cells):
        row, column = divmod(cell, diagram.columns)
        at = (column + slant * row + 0.5, row_height * row + top + 0.5)
        _draw_cell(canvas, diagram, cell, at)
        if piece is not None:
            _draw_piece(canvas, style, piece, at)
        if cell in diagram.last and style not in ("chess", "shogi", "tic_tac_toe"):
            canvas.disc(at, 0.11, "white" if style == "connect_four" else _RED)
    for side, hand in enumerate(diagram.hands):
        for place, held in enumerate(hand):
            x, y = 0.6 + 1.25 * place, 0.5 if side else diagram.rows + 1.5
            _draw_piece(canvas, style, held.piece, (x, y))
            canvas.text((x + 0.58, y + 0.25), str(held.count) if held.count > 1 else "", 0.32)
    return canvas.image.reduce(_OVERSAMPLING)


class _Canvas:
    """Lengths are in cells."""

    def __init__(self, width: float, height: float, ground: str) -> None:
        self._unit = _OVERSAMPLING * round(_WIDTH / width)
        size = round(width * self._unit), round(height * self._unit)
        self.image = Image.new("RGB", size, ground)
        self._draw = ImageDraw.Draw(self.image)

    def disc(self, at: Point, radius: float, fill: str, outline: str | None = None) -> None:
        self._draw.ellipse(self._box(at, radius), fill, outline, _OVERSAMPLING)

    def square(
        self, at: Point, radius: float, fill: str | None, outline: str | None = None
    ) -> None:
        self._draw.rectangle(self._box(at, radius), fill, outline)

    def line(self, at: Point, offsets: list[Point]) -> None:
        self._draw.line(self._scaled(at, offsets), _INK, _OVERSAMPLING)

    def polygon(self, at: Point, offsets: list[Point], fill: str) -> None:
        self._draw.polygon(self._scaled(at, offsets), fill, _INK)

    def text(self, at: Point, text: str, size: float, fill: str = _INK, edge: int = 0) -> None:
        (centre,), font = self._scaled(at, [(0, 0)]), _font(round(size * self._unit))
        self._draw.text(centre, text, fill, font, "mm", stroke_width=edge, stroke_fill=_INK)

    def _box(self, at: Point, radius: float) -> list[Point]:
        return self._scaled(at, [(-radius, -radius), (radius, radius)])

    def _scaled(self, at: Point, offsets: list[Point]) -> list[Point]:
        return [((at[0] + x) * self._unit, (at[1] + y) * self._unit) for x, y in offsets]


def _draw_cell(canvas: _Canvas, diagram: Diagram, cell: int, at: Point) -> None:
    style, (row, column) = diagram.style, divmod(cell, diagram.columns)
    if style == "go":
        end = diagram.rows - 1
        canvas.line(at, [(-0.5 * (column > 0), 0), (0.5 * (column < end), 0)])
        canvas.line(at, [(0, -0.5 * (row > 0)), (0, 0.5 * (row < end))])
        if cell in diagram.stars:
            canvas.disc(at, 0.09, _INK)
    elif style == "hex":
        half = [(0, -0.577), (0.5, -0.289), (0.5, 0.289)]
        canvas.polygon(at, [*half, *((-x, -y) for x, y in half)], _WOOD)
    elif style == "connect_four":
        canvas.disc(at, 0.41, "white")
    elif style == "2048":
        canvas.square(at, 0.45, "#cdc1b4")
    elif style == "chess":
        dark = "#b58863" if (row + column) % 2 else None
        canvas.square(at, 0.5, _LATEST if cell in diagram.last else dark or _GROUNDS[style])
    else:
        canvas.square(
            at, 0.5, _LATEST if cell in diagram.last and style != "othello" else None, _INK
        )


def _draw_piece(canvas: _Canvas, style: str, piece: Piece, at: Point) -> None:
    if style == "chess":
        canvas.text(at, piece.symbol, 0.88, ("white", _INK)[piece.side], (3, 0)[piece.side])
    elif style == "shogi":
        # By letter, since no Japanese font is at hand.
        corners, up = [(0, -46), (30, -34), (40, 44), (-40, 44), (-30, -34)], 1 - 2 * piece.side
        canvas.polygon(at, [(x / 100, up * y / 100) for x, y in corners], "#fbefd0")
        canvas.text(at, piece.letter, 0.42, _RED if "+" in piece.letter else _INK)
    elif style == "tic_tac_toe":
        canvas.text(at, piece.letter, 0.7, (_RED, "#2f6fde")[piece.side])
    elif style == "2048":
        power = int(piece.letter).bit_length()
        canvas.square(at, 0.45, f"hsl({(60 - 8 * power) % 360}, 85%, {max(96 - 4 * power, 55)}%)")
        canvas.text(at, piece.letter, min(0.4, 1.2 / len(piece.letter)))
    elif style == "connect_four":
        canvas.disc(at, 0.41, (_RED, "#f7c93e")[piece.side])
    else:
        canvas.disc(at, 0.47 if style == "go" else 0.41, (_INK, "white")[piece.side], _INK)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib ships a font that has the chessmen."""
    file = importlib.resources.files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return ImageFont.truetype(str(file), size)
