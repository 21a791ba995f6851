"""Stage 2: the policy network and the rollout policy learn to predict recorded moves."""

from . import planes
from .dataset import fit, losses
from .folder import Stage
from .parts import Parts


def run(parts: Parts, stage: Stage) -> None:
    agent = parts.rollout if stage.name == "rollout" else parts.policy
    train, _ = planes.load(parts, stage.root, "train")
    params = fit(parts, stage, "training", agent, getattr(parts.settings, stage.name), train)
    stage.save("weights", params)
    test, new = planes.load(parts, stage.root, "test")
    right, new = losses(agent, params, test)["accuracy"], new[test.chosen]
    stage.note(
        accuracy=float(right.mean()),
        accuracy_in_new_positions=float(right[new].mean()) if new.any() else None,
        share_of_new_positions=float(new.mean()),
    )
