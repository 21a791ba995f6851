"""Estimates what the -paper presets need, from the operations that XLA counts in their networks."""

import jax
import jax.numpy as jnp
import tyro

import muzero_jax
from muzero_jax.envs.catalogue import make_task
from muzero_jax.presets import PRESETS
from muzero_jax.replay.ring import Replay
from muzero_jax.training.custom import Custom
from muzero_jax.training.hardware.memory import size_of


def network_flops(agent):
    """For one sample: observing and predicting, and imagining a step and predicting."""
    params = jax.eval_shape(agent.init, jax.random.key(0))
    obs = jax.tree.map(lambda x: x.update(shape=(1, *x.shape)), agent.seen.observation)

    def count(method, *inputs):
        traced = jax.jit(lambda *x: agent.network.apply(*x, method=method)).trace(params, *inputs)
        return traced.lower().cost_analysis()["flops"], traced.out_info

    represent, state = count("represent", obs)
    predict, _ = count("predict", state)
    if agent.config.model == "rules":
        return represent + predict, represent + predict
    return represent + predict, count("dynamics", state, jnp.zeros(1, jnp.int32))[0] + predict


def main(chips: int = 16, teraflops: float = 275.0, utilisation: float = 0.4):
    """The defaults are a v4-32: 16 chips of 275 bfloat16 teraflops."""
    print(
        "| Preset | Steps | GFLOP a step | GFLOP a sample | Replay, GB | Days |\n"
        + "|---" * 6
        + "|"
    )
    for name in (name for name in PRESETS if name.endswith("-paper")):
        config = muzero_jax.preset(name)
        task, settings = make_task(config.env), config.agent
        agent = Custom().agent(config, task, settings.simulations)
        observe, imagine = network_flops(agent)
        step = observe + settings.simulations * imagine
        unrolled, window = agent.window["policy"], agent.window["value"]
        searched = window if settings.reanalyse.bootstrap == "search" else unrolled
        sample = 3 * (observe + (unrolled - 1) * imagine)  # a gradient costs two more passes
        sample += settings.reanalyse.share * (searched * step + (window - searched) * observe)
        sample += bool(settings.efficiency.consistency_weight) * (unrolled - 1) * observe
        steps = config.schedule * config.self_play.envs * config.self_play.steps
        samples = config.schedule * config.learning.updates * config.learning.batch_size
        seconds = (steps * step + samples * sample) / (chips * teraflops * 1e12 * utilisation)
        replay = size_of(Replay(config.replay, task.spec, config.self_play.envs).shapes)
        print(
            f"| `{name}` | {steps:.2g} | {step / 1e9:,.1f} | {sample / 1e9:,.1f} "
            f"| {replay / 1e9:,.0f} | {seconds / 86400:,.3g} |"
        )


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
