"""An engine's start-up, speed and cost of a move: `python benchmarks/engines.py RUN`."""

import statistics
import sys
import time

started = time.process_time()

import muzero_jax  # noqa: E402
from muzero_jax.play.position import Position  # noqa: E402
from muzero_jax.play.thinker import Thinker  # noqa: E402

SIMULATIONS, MOVES = 800, 10

agent = muzero_jax.load(sys.argv[1])
thinker = Thinker(agent, megabytes=512)
print(f"ready after {time.process_time() - started:.0f} CPU seconds")
print(f"the tree holds {thinker.capacity:,} simulations")
position, speeds, overheads = Position(agent), [], []
for _ in range(MOVES):
    before = time.process_time()
    thought = thinker.think(position, SIMULATIONS)
    searched = time.process_time()
    position.push(thought.action)
    thinker.think(position, seconds=0.0)
    speeds.append(thought.simulations / (searched - before))
    overheads.append(time.process_time() - searched)
print(f"{statistics.median(speeds):,.0f} simulations a CPU second")
print(f"{1000 * statistics.median(overheads):.0f} ms to make a move and keep its subtree")
