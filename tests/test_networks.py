"""Convolutions against XLA's own, and the board network against the rules."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from runs import tiny

from muzero_jax.envs.catalogue import make_task
from muzero_jax.networks.board import BoardNetwork
from muzero_jax.networks.convolution import Conv, convolve
from muzero_jax.networks.zero import ZeroNetwork
from muzero_jax.training.custom import Custom

KEY = jax.random.key(0)


def reference(inputs, kernel, padding):
    return jax.lax.conv_general_dilated(
        inputs, kernel, (1, 1), [(padding, padding)] * 2, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


@pytest.mark.parametrize(("size", "padding"), [(3, 1), (4, 0)])
def test_the_convolution_has_xlas_own_gradient(size, padding):
    random = np.random.default_rng(0).standard_normal
    inputs, kernel = random((2, 6, 7, 3), "f"), random((size, size, 3, 5), "f")
    ours, theirs = (
        jax.jit(jax.grad(lambda x, w, f=f: jnp.sin(f(x, w, padding)).sum(), (0, 1)))(inputs, kernel)
        for f in (convolve, reference)
    )
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)


@pytest.mark.parametrize("board", [(6, 7), (11, 11)])  # as one product, and as a convolution
def test_windows_are_an_unpadded_convolution(board):
    inputs = np.random.default_rng(0).standard_normal((2, *board, 3), "f")
    found, params = jax.jit(Conv(5, size=4, padded=False).init_with_output)(KEY, inputs)
    kernel = params["params"]["kernel"].reshape(4, 4, 3, 5)
    np.testing.assert_allclose(found, reference(inputs, kernel, 0), atol=1e-5)


def test_patches_are_a_strided_convolution():
    frames, layer = jax.random.normal(KEY, (2, 3, 4, 6, 1)), Conv(5, size=2, stride=2)
    found, params = jax.jit(layer.init_with_output)(KEY, frames)
    kernel = params["params"]["kernel"].reshape(3, 2, 2, 5)
    expected = jax.lax.conv_general_dilated(
        frames[..., 0], kernel, (2, 2), "VALID", dimension_numbers=("NCHW", "IHWO", "NHWC")
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)


def agent_of(name, **changes):
    config = tiny(name, **changes)
    return Custom().agent(config, make_task(config.env), 0)


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({}, BoardNetwork),
        ({"env__name": "hex"}, BoardNetwork),
        ({"env__name": "go_9x9"}, ZeroNetwork),
        ({"agent__history": 2}, ZeroNetwork),
    ],
)
def test_board_layers_are_dense_on_anything_but_a_small_board(changes, kind):
    assert type(agent_of("muzero-connect4", **changes).network.main) is kind


def test_dynamics_that_have_learned_the_rules_judge_an_imagined_board_as_the_real_one():
    agent = agent_of("muzero-connect4", env__name="tic_tac_toe")
    network, game, count = agent.network, agent.task.game, 72
    first, second = np.array([(a, b) for a in range(9) for b in range(9) if a != b], np.int32).T

    @jax.jit
    def learn_second_moves():
        move = jax.vmap(game.step, (0, None, 0))
        before = move(jax.vmap(game.reset)(jax.random.split(KEY, count)).game, KEY, first)
        after = move(before.game, KEY, second)

        def imagine(params):
            state = network.apply(params, before.obs, method="represent")
            return network.apply(params, state, second, method="dynamics")[0]

        def loss(params):
            board = network.apply(params, imagine(params), method="board")
            return optax.sigmoid_binary_cross_entropy(board, after.obs.reshape(count, -1)).mean()

        def update(_, carry):
            changes, moments = adam.update(jax.grad(loss)(carry[0]), carry[1])
            return optax.apply_updates(carry[0], changes), moments

        params, adam = agent.init(KEY), optax.adam(0.1, b2=0.9)
        params, _ = jax.lax.fori_loop(0, 300, update, (params, adam.init(params)))
        return imagine(params), network.apply(params, after.obs, method="represent")

    imagined, real = map(np.asarray, learn_second_moves())
    np.testing.assert_array_equal(imagined[:, :18] > 0, real[:, :18] > 0)
    np.testing.assert_allclose(imagined[:, 18:], real[:, 18:], atol=1e-3)
    assert real[:, 18:].std(axis=0).max() > 0.1
