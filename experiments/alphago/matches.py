"""Stage 5: the search plays its own policy network with each kind of leaf value."""

import sys

from muzero_jax.acting.matches.arena import play_match

from .folder import Stage
from .parts import Parts
from .seats import policy_seat, search_seat, tally


def run(parts: Parts, stage: Stage) -> None:
    config = parts.settings.search
    policy = policy_seat(parts, "supervised", parts.weights(stage.root, "supervised"))
    for name, mix in {"mixed": config.mix, "value_only": 0.0, "rollouts_only": 1.0}.items():
        if name not in stage.report:
            seat = search_seat(parts, stage.root, config.simulations, mix)
            match = play_match(parts.task, seat, policy, config.games, parts.settings.seed)
            stage.note(**{name: tally(match)})
            print(f"search: {name} {tally(match)}", file=sys.stderr)
