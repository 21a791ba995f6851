import json

import jax
import pytest

from muzero_jax import preset
from muzero_jax.presets import PRESETS
from muzero_jax.training.config import from_dict, to_dict
from muzero_jax.training.custom import Custom
from muzero_jax.training.hardware.devices import Devices
from muzero_jax.training.iteration import Trainer


def test_every_preset_survives_being_saved():
    for name in PRESETS:
        assert from_dict(json.loads(json.dumps(to_dict(preset(name))))) == PRESETS[name].config


def count_convolutions(params, rows):
    return sum(x.shape == (9 * rows, rows) for x in jax.tree.leaves(params))


@pytest.mark.parametrize(
    ("name", "planes", "state", "actions", "blocks"),
    [
        ("alphazero-go19-paper", 17, (19, 19, 256), 362, 19),
        ("muzero-chess-paper", 119, (8, 8, 256), 8 * 8 * 73, 16),
        ("alphazero-shogi-paper", 362, (9, 9, 256), 9 * 9 * 139, 19),
        ("muzero-pong-paper", 128, (6, 6, 256), 18, 16),
        ("efficientzero-pong-paper", 12, (6, 6, 64), 6, 1),
    ],
)
def test_paper_presets_trace_with_the_published_shapes(name, planes, state, actions, blocks):
    # One block traces as many do.
    shallow = preset(name, {"agent.network.blocks": 1, "agent.network.dynamics_blocks": 1})
    trainer = Trainer.of(shallow, devices=Devices.of(1))
    start = trainer.shapes
    after, report = jax.eval_shape(trainer.iterate, start)
    assert jax.tree.map(lambda x: x.shape, after) == jax.tree.map(lambda x: x.shape, start)
    assert report.losses["loss"].shape == ()

    agent = Custom().agent(preset(name), trainer.task, 0)
    params, network = jax.eval_shape(agent.init, jax.random.key(0)), agent.network
    hidden = jax.eval_shape(
        lambda *inputs: network.apply(*inputs, method="represent"), params, start.actor.step.obs
    )
    assert hidden.dtype == preset(name).agent.network.precision
    assert (hidden.shape[1:], start.actor.step.legal.shape[1]) == (state, actions)
    main = params["params"]["main"]
    assert main.get("inputs", main["representation"])["Conv_0"]["kernel"].shape[0] == 9 * planes
    assert count_convolutions(main["representation"]["Blocks_0"], state[-1]) == 2 * blocks


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("alphazero-chess-paper", {0: 0.2, 100_000: 0.02, 499_999: 0.002, 500_000: 0.0002}),
        ("muzero-pong-paper", {0: 0.05, 350_000: 0.005, 700_000: 0.0005}),
        ("efficientzero-pong-paper", {99_999: 0.2, 100_000: 0.02}),
    ],
)
def test_paper_presets_follow_the_published_rates(name, rates):
    learner = Trainer.of(preset(name)).learner
    found = {update: float(learner.learning_rate(update)) for update in rates}
    assert found == pytest.approx(rates, rel=1e-4)
