"""From any observation to the one array that a tower reads."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from muzero_jax.core.actions import Actions
from muzero_jax.core.errors import UsageError
from muzero_jax.core.types import History, PyTree, Spec
from muzero_jax.networks.config import Architecture
from muzero_jax.networks.convolution import Conv, as_channels
from muzero_jax.networks.layers import Blocks

_MOTION_GAIN = 4  # few pixels change, and only by a little


class Inputs(nn.Module):
    """Arrays of two or three axes are images, with channels last. Bytes are scaled to [0, 1]."""

    architecture: Architecture
    spec: Spec

    @nn.compact
    def __call__(self, obs: PyTree) -> Array:
        sizes = self.architecture
        frames, actions = obs if isinstance(obs, History) else (_as_history(obs), None)
        actions = actions if sizes.past_actions else None
        convolves = sizes.layers == "conv" or sizes.stem or sizes.downsampling
        images, vectors = [], []
        for leaf in jax.tree.leaves(frames):
            leaf = self._scaled(leaf)
            if convolves and leaf.ndim in (4, 5):
                images.append(leaf.reshape(*leaf.shape[:4], -1))
            else:
                vectors.append(leaf.reshape(len(leaf), -1))
        if convolves and not images:
            raise UsageError(
                "The observation holds no image to convolve. "
                "Use agent.network.layers 'dense', with no stem and no downsampling."
            )

        if sizes.layers != "conv":
            if actions is not None:
                chosen = Actions.of(self.spec).marks(actions)
                vectors.append(chosen.reshape(len(actions), -1))
            flat = [self._shrunk(image).reshape(len(image), -1) for image in images]
            return jnp.concatenate(flat + vectors, axis=-1, dtype=sizes.precision)
        images = [as_channels(image) for image in images]
        if len({image.shape[1:3] for image in images}) > 1:
            raise UsageError(
                "The observation's images differ in size. Use 'dense' layers and a stem."
            )
        if actions is not None:
            numbers = (actions + 1).astype(jnp.float32).reshape(len(actions), -1)
            vectors.append(numbers / max(Actions.of(self.spec).sizes))
        cells = images[0].shape[:3]
        planes = [jnp.broadcast_to(v[:, None, None], (*cells, v.shape[-1])) for v in vectors]
        return self._shrunk(jnp.concatenate(images + planes, axis=-1))

    def _scaled(self, frames: Array) -> Array:
        scaled = frames.astype(jnp.float32) / (255 if frames.dtype == jnp.uint8 else 1)
        if self.architecture.motion:
            return jnp.concatenate(
                [_MOTION_GAIN * jnp.diff(scaled, axis=1), scaled[:, -1:]], axis=1
            )
        return scaled

    def _shrunk(self, image: Array) -> Array:
        sizes = self.architecture
        image = image.astype(sizes.precision)
        for channels, kernel, stride in sizes.stem:
            image = nn.relu(Conv(channels, kernel, stride, padded=sizes.padded_stem)(image))
        if sizes.downsampling:
            first, second, third = sizes.downsampling
            image = Blocks(first)(Conv(max(sizes.width // 2, 1), stride=2)(image))
            image = Blocks(second)(Conv(sizes.width, stride=2)(image))
            image = Blocks(third)(nn.avg_pool(image, (3, 3), (2, 2), "SAME"))
            image = nn.avg_pool(image, (3, 3), (2, 2), "SAME")
        return image


def _as_history(obs: PyTree) -> PyTree:
    return jax.tree.map(lambda x: x[:, None], obs)
