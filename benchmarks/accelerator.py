"""The search and a whole training step beside mctx, on one device. It does not need envpool.

    python benchmarks/accelerator.py           # on a GPU or TPU
    python benchmarks/accelerator.py --small   # on a CPU
    python benchmarks/accelerator.py --forms sweep batched one_hot

Each line is printed when it is measured. No search is started after --minutes.
"""

import dataclasses
import statistics
import time
from typing import Any

import jax
import mctx
import pgx
import tyro
from plain_loop import PlainLoop

import muzero_jax
from muzero_jax import search
from muzero_jax.bench.measure import measure
from muzero_jax.bench.workloads import policy_workload, toy_model
from muzero_jax.search.forms import Form, default_form
from muzero_jax.training.hardware.devices import Devices
from muzero_jax.training.iteration import Trainer

ACTIONS, SIMULATIONS = 82, 32


@dataclasses.dataclass(frozen=True, eq=False)
class OurNetwork:
    """An agent's network, as the plain loop calls one."""

    agent: Any

    def init(self, key, obs):
        return self.agent.init(key)

    def apply(self, params, obs):
        hidden = self.agent.network.apply(params, obs, method="represent")
        logits, value = self.agent.network.apply(params, hidden, method="predict")
        return logits, self.agent.support.decode(value)


def plain_loop(config, agent):
    """With the same network and amounts of work, and learning from the latest moves alone."""
    return PlainLoop(
        pgx.make(config.env.name),
        OurNetwork(agent),
        simulations=config.agent.simulations,
        games=config.self_play.envs,
        steps=config.self_play.steps,
        random_start=config.env.random_start,
        window=1,
        mirror=False,
        batch_size=config.learning.batch_size,
        updates=config.learning.updates,
    )


def seconds_per_iteration(iterate, state):
    step, times = jax.jit(iterate, donate_argnums=0), []
    for _ in range(6):
        start = time.perf_counter()
        state = jax.block_until_ready(step(state))
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def training_step(small):
    games, width, blocks = (8, 16, 1) if small else (1024, 128, 6)
    changes = {
        "env.random_start": 0,
        "agent.network.width": width,
        "agent.network.blocks": blocks,
        "agent.network.precision": "float32" if small else "bfloat16",
        "agent.simulations": SIMULATIONS,
        "agent.search.considered_actions": 16,
        "self_play.envs": games,
        "self_play.steps": 4,
        "learning.batch_size": 2 * games,
        "learning.updates": 2,
    }
    print(f"AlphaZero on 9x9 Go: {games} games, {blocks} blocks of {width}. Moves a second:")
    plain = None
    for waves in (False, True):
        config = muzero_jax.preset("alphazero-go9", changes | {"agent.search.waves": waves})
        trainer = Trainer.of(config, devices=Devices.of(1))
        if plain is None:
            loop = plain_loop(config, trainer.learner.agent)
            plain = seconds_per_iteration(loop.iterate, loop.init(jax.random.key(0)))
            print(f"  pgx and mctx  {4 * games / plain:12,.0f}", flush=True)
        ours = seconds_per_iteration(
            lambda state, trainer=trainer: trainer.iterate(state)[0], jax.jit(trainer.init)(0)
        )
        name = "ours, waves" if waves else "ours"
        print(f"  {name:13} {4 * games / ours:12,.0f}  {plain / ours:.2f}x", flush=True)


def searches(form, batch_size):
    model = toy_model(batch_size, ACTIONS)

    def puct(*inputs, **options):
        return search.muzero_search(**options).replace(form=form)(*inputs)

    gumbel = search.gumbel_search().replace(form=form)
    yield policy_workload("Gumbel", *model, SIMULATIONS, gumbel)
    yield policy_workload(
        "pUCT", *model, SIMULATIONS, puct, mctx.muzero_policy, "dirichlet_fraction"
    )


def main(small: bool = False, minutes: float = 6.5, forms: tuple[Form, ...] = ()):
    deadline = time.monotonic() + 60 * minutes
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}")
    training_step(small)
    print(f"Search with {ACTIONS} actions and {SIMULATIONS} simulations. Simulations a second:")
    print(f"  {'form':8}{'batch':>6} {'':7}{'ours':>13}{'mctx':>13}{'ratio':>8}  same visits")
    for form in forms or (default_form(),):
        ratios = []
        for batch_size in (16,) if small else (1024, 1, 4096, 64):
            if time.monotonic() > deadline:
                print(f"  {form:8}{batch_size:6} skipped: out of time")
                continue
            for found in (measure(workload, 0.3) for workload in searches(form, batch_size)):
                ratios.append(found.speedup)
                print(
                    f"  {form:8}{batch_size:6} {found.name:7}{found.simulations_per_second:13,.0f}"
                    f"{found.mctx_simulations_per_second:13,.0f}{found.speedup:8.2f}"
                    f"  {found.agreement:.1%}",
                    flush=True,
                )
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"  {form}: geometric mean {mean:.2f}x, lowest {min(ratios):.2f}x")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
