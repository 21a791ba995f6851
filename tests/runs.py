"""Tiny agents and run folders, made without training."""

import json

import jax
import numpy as np

import muzero_jax
from muzero_jax.envs.catalogue import make_task
from muzero_jax.training.hardware.devices import Devices
from muzero_jax.training.storage.checkpoints import Shelf
from muzero_jax.training.storage.run_folder import RunFolder

TINY = {
    "agent.network.width": 8,
    "agent.network.blocks": 0,
    "agent.network.dynamics_blocks": 0,
    "agent.simulations": 2,
    "agent.play_simulations": 2,
    "self_play.envs": 4,
    "self_play.steps": 4,
    "learning.batch_size": 4,
    "learning.updates": 2,
    "replay.steps": 16,
    "log_every": 1,
    "save_every": 2,
    "eval_every": None,
}


# Q-learning on tic-tac-toe, which has no search or model, and so far less to compile.
BARE = {name: value for name, value in TINY.items() if not name.endswith("simulations")} | {
    "env.name": "tic_tac_toe",
    "env.random_start": 0,
    "env.symmetries": False,
    "agent.network.layers": "dense",
    "learning.optimiser": "sgd",
}


def tiny(name="muzero-tictactoe", **changes):
    """Fields are named as in `env__size=5`."""
    return muzero_jax.preset(name, TINY | _dotted(changes))


def bare(**changes):
    """For tests of what surrounds the iteration, whatever the agent."""
    return muzero_jax.preset("dqn-go9", BARE | _dotted(changes))


def flags(fields):
    return [
        x for name, value in fields.items() for x in (f"--{name.replace('_', '-')}", str(value))
    ]


def _dotted(changes):
    return {key.replace("__", "."): value for key, value in changes.items()}


def untrained(name="muzero-tictactoe", **changes):
    config = tiny(name, **changes)
    agent = muzero_jax.TrainedAgent(config, make_task(config.env), None)
    shapes, generator = (
        jax.eval_shape(agent.player().init, jax.random.key(0)),
        np.random.default_rng(0),
    )
    agent.params = jax.device_put(
        jax.tree.map(lambda x: generator.normal(0, 0.2, x.shape).astype(x.dtype), shapes)
    )
    return agent


def saved_run(path, name="muzero-tictactoe", **changes):
    """A folder that `load` opens, with agents of iterations 1 and 2 and their lines of metrics."""
    agent, folder = untrained(name, **changes), RunFolder.at(path)
    with folder.writing(agent.config, {}):
        for place, number in ((folder.agents, 1), (folder.agents, 2), (folder.checkpoints, 2)):
            shelf = Shelf(place, Devices.of(1))
            shelf.save(number, {"agent": agent.params})
            shelf.wait()
        lines = [{"iteration": i, "env_steps": 16 * i, "seconds": i, "loss": 4 / i} for i in (1, 2)]
        folder.replace("metrics.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    return path
