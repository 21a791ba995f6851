"""Positions, searches and episodes as the page's JSON."""

import base64
import dataclasses
import io
from collections.abc import Callable
from typing import Any

from muzero_jax.play.diagram import diagram_of
from muzero_jax.play.episode import Episode
from muzero_jax.play.position import Position
from muzero_jax.play.thought import Thought

Json = dict[str, Any]


def position_json(task_name: str, position: Position) -> Json:
    return {
        "moves": list(position.sheet.actions),
        "names": list(position.sheet.names),
        "outcome": position.outcome,
        "diagram": dataclasses.asdict(diagram_of(task_name, position)),
    }


def thought_json(thought: Thought, name: Callable[[int], str]) -> Json:
    """`tree` has the moves below each node but the root. The page names them as it unfolds them."""
    tree, waiting = {}, list(thought.moves)
    while waiting:
        edge = waiting.pop()
        if edge.node is not None and edge.visits > 1:
            below = thought.nodes.children(edge.node)
            tree[edge.node] = [vars(child) for child in below]
            waiting += below
    return {
        "value": thought.value,
        "simulations": thought.simulations,
        "seconds": thought.seconds,
        "moves": [vars(edge) | {"name": name(edge.action)} for edge in thought.moves],
        "line": thought.variation,
        "tree": tree,
    }


def episode_json(episode: Episode, thought: Thought | None = None) -> Json:
    picture = None
    in_tree = [] if thought is None else set(thought.nodes.records["action"][1:].tolist())
    if not episode.problem:
        encoded = io.BytesIO()
        episode.picture().save(encoded, "PNG", compress_level=1)
        picture = "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()
    return {
        "steps": episode.steps,
        "score": episode.score,
        "over": episode.over,
        "picture": picture,
        "problem": episode.problem,
        "thought": thought and thought_json(thought, episode.name),
        "names": [(action, episode.name(action)) for action in in_tree if action >= 0],
    }
