"""Exploration at the root: from `[B, A]` logits to new logits, and Gumbel noise if any."""

import dataclasses
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_jax.search.lots import draw_uniform

RootNoise = Callable[[Array, Array, Array], tuple[Array, Array | None]]
"""`(key, logits, legal) -> (logits, gumbel)`."""

LOWEST = float(jnp.finfo(jnp.float32).min)


def mask_logits(logits: Array, legal: Array) -> Array:
    """Shifts the best legal logit to 0 and gives illegal ones the lowest finite number."""
    logits = jnp.where(legal, jnp.maximum(logits.astype(jnp.float32), LOWEST), LOWEST)
    return jnp.where(legal, logits - jnp.max(logits, axis=-1, keepdims=True), LOWEST)


def no_noise(key: Array, logits: Array, legal: Array) -> tuple[Array, None]:
    return logits, None


@dataclasses.dataclass(frozen=True)
class gumbel_noise:
    scale: chex.Numeric = 1.0

    def __call__(self, key: Array, logits: Array, legal: Array) -> tuple[Array, Array]:
        dtype = jnp.promote_types(logits.dtype, jnp.float32)
        # The same numbers as in two dimensions, where LLVM takes long to unroll each row.
        flat = lax.optimization_barrier(jax.random.gumbel(key, (logits.size,), dtype))
        return logits, (self.scale * flat.reshape(logits.shape)).astype(jnp.float32)

    @property
    def is_continuous(self) -> bool:
        """Whether it is known, while tracing, to leave no ties."""
        return isinstance(self.scale, float | int) and self.scale != 0


def dirichlet_noise(fraction: chex.Numeric = 0.25, alpha: chex.Numeric = 0.3) -> RootNoise:
    """Mixes the prior with a Dirichlet draw over the legal actions."""

    def perturb(key: Array, logits: Array, legal: Array) -> tuple[Array, None]:
        prior = jax.nn.softmax(mask_logits(logits, legal))
        if not (isinstance(fraction, float | int) and fraction == 0):
            noise = jax.nn.softmax(jnp.where(legal, _log_gamma(key, alpha, logits), LOWEST))
            prior = (1 - fraction) * prior + fraction * noise
        return jnp.log(jnp.maximum(prior, jnp.finfo(jnp.float32).tiny)), None

    return perturb


def _log_gamma(key: Array, alpha: chex.Numeric, like: Array) -> Array:
    """Logs of Gamma(alpha) draws, by Marsaglia and Tsang's method.

    `jax.random.loggamma` runs a loop per element, which on a CPU takes longer than the search.
    """
    d = jnp.float32(alpha) + 2 / 3

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        trial, draws, missing = state
        first, second = (draw_uniform(key, like.shape, 2 * trial + stream) for stream in (1, 2))
        normal = 2**0.5 * lax.erf_inv(2 * first - 1)
        cube = jnp.maximum(1 + normal / jnp.sqrt(9 * d), 1e-10) ** 3
        log_cube = jnp.log(cube)
        # Given acceptance, the margin is the log of a fresh uniform: it lowers alpha + 1 to alpha.
        margin = jnp.log(second) - (normal**2 / 2 + d * (1 - cube + log_cube))
        draw = log_cube + margin / jnp.float32(alpha)
        return trial + 1, jnp.where(missing, draw, draws), missing & (margin > 0)

    start = jnp.zeros_like(like, jnp.float32)
    _, draws, _ = lax.while_loop(
        lambda s: jnp.any(s[2]), attempt, (jnp.int32(0), start, start == 0)
    )
    return draws
