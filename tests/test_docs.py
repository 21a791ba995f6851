import re
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
from toys import bandit, root_of, run, summary

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "page", ["search.md", "variants.md", "benchmarks.md", "your-own.md", "lineage.md"]
)
def test_the_examples_run_and_their_assertions_hold(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    assert "assert " in code
    exec(code, {"__name__": "__main__"})


def test_the_regularised_policy_solves_its_own_optimality_condition():
    regularised = runpy.run_path(str(ROOT / "experiments/search_rules.py"))["REGULARISED"]
    prior, rewards = np.array([0.5, 0.3, 0.2]), np.array([0.0, 0.5, 1.0])
    quiet = regularised.replace(noise=lambda key, logits, legal: (logits, None))
    out = jax.device_get(run(quiet, root_of(np.log(prior)), bandit(rewards), 60))
    assert summary(out).visit_counts.min() > 0
    # At the optimum, Q + weight * prior / policy is the same for every action.
    levels = rewards + 1.25 * 61**0.5 / 63 * prior / out.action_weights[0]
    np.testing.assert_allclose(levels, levels.mean(), atol=0.01)
    assert out.action[0] == 2
