"""A convolution whose gradient stays fast inside `lax.scan`.

On a CPU, XLA's own gradient runs about 15 times slower in a loop than outside one, because there it
is not rewritten into the one layout that has a fast kernel. Here it is written in that layout.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_LAYOUT = ("NHWC", "HWIO", "NHWC")
_MOST_WASTE = 4  # times the arithmetic that a convolution needs, for one product to do it faster


def _nhwc(inputs: Array, kernel: Array, padding: int) -> Array:
    return lax.conv_general_dilated(
        inputs, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=_LAYOUT
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve(inputs: Array, kernel: Array, padding: int) -> Array:
    """`[N, H, W, I]` with a square `[K, K, I, O]` kernel."""
    return _nhwc(inputs, kernel, padding)


def _forward(inputs: Array, kernel: Array, padding: int) -> tuple[Array, tuple[Array, Array]]:
    return convolve(inputs, kernel, padding), (inputs, kernel)


def _backward(padding: int, saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    inputs, kernel = saved
    # The barriers keep XLA from folding the transposes back into the convolutions.
    flipped, by_channel, as_kernel = lax.optimization_barrier(
        (kernel[::-1, ::-1].swapaxes(2, 3), inputs.swapaxes(0, 3), jnp.moveaxis(cotangent, 0, 2))
    )
    kernel_gradient = lax.optimization_barrier(_nhwc(by_channel, as_kernel, padding))
    return _nhwc(cotangent, flipped, len(kernel) - 1 - padding), jnp.moveaxis(kernel_gradient, 0, 2)


convolve.defvjp(_forward, _backward)


def _as_one_product(image: Array, matrix: Array, size: int) -> Array:
    """An unpadded convolution as a dense layer, with a copy of the kernel for each window."""
    numbers = np.arange(image[0].size).reshape(image.shape[1:])
    windows = np.lib.stride_tricks.sliding_window_view(numbers, (size, size, image.shape[-1]))
    reads = numbers.reshape(-1, 1, 1) == windows.reshape(1, -1, len(matrix))
    weights = reads.reshape(-1, len(matrix)).astype(matrix.dtype) @ matrix
    outputs = lax.collapse(image, 1) @ weights.reshape(numbers.size, -1)
    return outputs.reshape(len(image), *windows.shape[:2], -1)


def as_channels(frames: Array) -> Array:
    """`[N, frames, H, W, C]` as `[N, H, W, frames * C]`."""
    return lax.collapse(jnp.moveaxis(frames, 1, 3), 3)


class Conv(nn.Module):
    """Pads to keep the image's size, divided by the stride.

    It reads `[N, H, W, C]` images, or `[N, frames, H, W, C]` ones whose frames are more channels.
    """

    features: int
    size: int = 3
    stride: int = 1
    bias_init: nn.initializers.Initializer = nn.initializers.zeros
    padded: bool = True

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        size, stride = self.size, self.stride
        frames = inputs if inputs.ndim == 5 else inputs[:, None]
        count, length, height, width, channels = frames.shape
        planes = length * channels
        # A matrix, which is what Muon optimises.
        shape = (size * size * planes, self.features)
        matrix = self.param("kernel", nn.initializers.lecun_normal(), shape, jnp.float32)
        bias = self.param("bias", self.bias_init, (self.features,), jnp.float32)
        frames = frames.astype(matrix.dtype)
        kernel = matrix.reshape(size, size, planes, -1)
        if size == stride and height % size == width % size == 0:
            rows, columns = height // size, width // size
            # Without the barrier XLA recomputes the inputs inside the transpose, at half the speed.
            cut = lax.optimization_barrier(frames).reshape(count, length, rows, size, columns, -1)
            patches = cut.transpose(0, 2, 4, 1, 3, 5).reshape(-1, len(matrix))
            outputs = (patches @ matrix).reshape(count, rows, columns, -1)
        elif not self.padded and stride == 1 and height * width <= _MOST_WASTE * size**2:
            outputs = _as_one_product(as_channels(frames), matrix, size)
        elif stride == 1 and (size % 2 or not self.padded) and jax.default_backend() == "cpu":
            outputs = convolve(as_channels(frames), kernel, size // 2 if self.padded else 0)
        else:
            padding = "SAME" if self.padded else "VALID"
            outputs = lax.conv_general_dilated(
                as_channels(frames), kernel, (stride, stride), padding, dimension_numbers=_LAYOUT
            )
        return outputs + bias.reshape(1, 1, 1, -1)
