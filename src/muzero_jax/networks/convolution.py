"""A convolution whose gradient stays fast inside `lax.scan`.

On a CPU, XLA's own gradient runs about 15 times slower in a loop than outside one, because there it
is not rewritten into the one layout that has a fast kernel. Here it is written in that layout.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax


def _nhwc(inputs: Array, kernel: Array, padding: int) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        inputs, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=layout
    )


@jax.custom_vjp
def convolve(inputs: Array, kernel: Array) -> Array:
    """`[N, H, W, I]` with an odd, square `[K, K, I, O]` kernel, keeping the board's size."""
    return _nhwc(inputs, kernel, len(kernel) // 2)


def _forward(inputs: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return convolve(inputs, kernel), (inputs, kernel)


def _backward(saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    inputs, kernel = saved
    padding = len(kernel) // 2
    # The barriers keep XLA from folding the transposes back into the convolutions.
    flipped, by_channel, as_kernel = lax.optimization_barrier(
        (kernel[::-1, ::-1].swapaxes(2, 3), inputs.swapaxes(0, 3), jnp.moveaxis(cotangent, 0, 2))
    )
    kernel_gradient = lax.optimization_barrier(_nhwc(by_channel, as_kernel, padding))
    return _nhwc(cotangent, flipped, padding), jnp.moveaxis(kernel_gradient, 0, 2)


convolve.defvjp(_forward, _backward)


class Conv3x3(nn.Module):
    features: int

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        shape = (3, 3, inputs.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, (self.features,), jnp.float32)
        return convolve(inputs, kernel) + bias.reshape(1, 1, 1, -1)
