"""Films one episode, or one game of self-play, as a GIF."""

import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from muzero_jax.core.errors import UsageError
from muzero_jax.envs.config import Board
from muzero_jax.play.diagram import diagram_of, style_of
from muzero_jax.play.episode import Episode
from muzero_jax.play.pictures import board_picture
from muzero_jax.play.position import Position
from muzero_jax.training.trained import TrainedAgent

# Of all the frames together, at a byte each. Pillow needs them all in memory.
MOST_PIXELS = 2**26
_MOST_FRAMES = 2000
_SIGNATURE = b"muzero-jax"
_MOVE_MS, _STEP_MS, _ENDING_MS = 500, 60, 2000

Camera = Callable[[], Image.Image]


def save_video(
    agent: TrainedAgent, path: str | os.PathLike[str], simulations: int | None = None, seed: int = 0
) -> None:
    """A long episode keeps every second step, or every fourth and so on, and always its last."""
    file = Path(path).expanduser()
    _check_destination(file)
    if agent.task.spec.num_players == 2:
        moments, milliseconds = _game(agent, simulations, seed), _MOVE_MS
    else:
        moments, milliseconds = _episode(agent, simulations, seed), _STEP_MS
    first, *rest = _frames(moments)
    encoded = io.BytesIO()
    first.save(
        encoded,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=[milliseconds] * len(rest) + [_ENDING_MS],
        loop=0,
        comment=_SIGNATURE,
    )
    file.write_bytes(encoded.getvalue())


def _check_destination(file: Path) -> None:
    if file.suffix.lower() != ".gif":
        raise UsageError(f"A video is a GIF. Give a name that ends in .gif, not {file.name!r}.")
    if not file.parent.is_dir():
        raise UsageError(f"There is no folder {file.parent}. Make it, or choose another place.")
    if file.exists() and not _is_ours(file):
        raise UsageError(f"{file} exists and is not a video of ours. Choose another name.")


def _is_ours(file: Path) -> bool:
    try:
        with Image.open(file, formats=["GIF"]) as video:
            return video.info.get("comment") == _SIGNATURE
    except UnidentifiedImageError, IsADirectoryError:
        return False


def _episode(agent: TrainedAgent, simulations: int | None, seed: int) -> Iterator[Camera]:
    episode = Episode(agent, seed)
    yield episode.picture
    while not episode.over:
        episode.advance(simulations)
        yield episode.picture


def _game(agent: TrainedAgent, simulations: int | None, seed: int) -> Iterator[Camera]:
    name = agent.task.name
    if not (isinstance(agent.config.env, Board) and style_of(name)):
        raise UsageError(f"There is no way to draw {name}, so it has no video.")
    position = Position(agent)

    def picture() -> Image.Image:
        return board_picture(diagram_of(name, position))

    yield picture
    while position.outcome is None:
        position.push(int(agent.decide(position.step, simulations, seed).action[0]))
        yield picture


def _frames(moments: Iterator[Camera]) -> list[Image.Image]:
    def take(camera: Camera) -> Image.Image:
        return camera().quantize(method=Image.Quantize.FASTOCTREE)

    frames: list[Image.Image] = []
    stride = 1
    for time, camera in enumerate(moments):
        if time % stride == 0:
            frames.append(take(camera))
            if len(frames) >= min(
                _MOST_FRAMES, MOST_PIXELS // (frames[0].width * frames[0].height)
            ):
                frames, stride = frames[::2], 2 * stride
    return frames + [take(camera)] * bool(time % stride)
