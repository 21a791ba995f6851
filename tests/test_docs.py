"""The manual is read from its pages: examples run, commands parse, and links and names exist."""

import dataclasses
import functools
import inspect
import re
import runpy
import shlex
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import tyro
from runs import TINY, saved_run
from toys import bandit, root_of, run, summary

import muzero_jax
from muzero_jax import bench, cli, search
from muzero_jax.play.thinker import Thinker
from muzero_jax.presets import PRESETS
from muzero_jax.training.config import checked, flatten, to_dict

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", PAGES[page], re.S | re.M)


def prose(page):
    return re.sub(r"^```.*?^```", "", PAGES[page], flags=re.S | re.M)


def shrink_training(monkeypatch):
    train = muzero_jax.train

    def briefly(config, out, **options):
        return train(muzero_jax.override(config, TINY), out, iterations=1, **options)

    monkeypatch.setattr(muzero_jax, "train", briefly)


def save_a_go_run(monkeypatch):
    saved_run("runs/go", "muzero-go9", env__size=5, agent__network__layers="dense")
    monkeypatch.setattr(Thinker, "__init__", functools.partialmethod(Thinker.__init__, capacity=50))


def save_a_run_to_report(monkeypatch):
    """DQN has no search and no model to compile, and a run under two names is studied once."""
    monkeypatch.setattr("runs.TINY", {})
    saved_run("runs/a", "dqn-cartpole")
    Path("runs/b").symlink_to("a")


def record_a_game(monkeypatch):
    Path("games").mkdir()
    Path("games/short.sgf").write_text("(;SZ[9]RE[B+R];B[ee];W[cc];B[gg])")


# What a page's examples take for granted.
PREPARATIONS = {
    "docs/api.md": shrink_training,
    "docs/engines.md": save_a_go_run,
    "docs/records.md": record_a_game,
    "docs/reports.md": save_a_run_to_report,
}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page in PREPARATIONS:
        PREPARATIONS[page](monkeypatch)
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})


class Parsed(BaseException):
    """Ends a command once its flags have been read, and carries them."""


def commands(page):
    """The words of each of our own commands in a shell block."""
    for line in "".join(blocks(page, "sh|bash")).replace("\\\n", "").splitlines():
        ours = r"(muzero-jax |python (-m )?(experiments|benchmarks)\b).*"
        if found := re.search(ours, line):
            yield shlex.split(found[0].replace("gs://", ""), comments=True)


def start(command, monkeypatch):
    program, first, *rest = command
    if program == "muzero-jax":
        return cli.main([first, *rest])
    if first == "-m":
        monkeypatch.setattr(sys, "argv", rest)
        monkeypatch.syspath_prepend(ROOT)
        return runpy.run_module(rest[0], run_name="__main__")
    script = ROOT / first
    assert "tyro.cli(" in script.read_text(), "nothing would stop this script from running"
    monkeypatch.setattr(sys, "argv", [first, *rest])
    monkeypatch.syspath_prepend(script.parent)
    return runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))])
def test_the_commands_parse(page, tmp_path, monkeypatch):
    parse = tyro.cli

    def parse_and_stop(target, **options):
        if inspect.isfunction(target):
            target = functools.wraps(target)(lambda *_, **__: None)
        raise Parsed(parse(target, **options))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tyro, "cli", parse_and_stop)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    # Were a command to get past its parser, it must still reach no cloud.
    monkeypatch.setenv("PATH", "")
    monkeypatch.delattr(jax.distributed, "initialize")
    for command in commands(page):
        print(shlex.join(command))
        with pytest.raises(Parsed) as stop:
            start(command, monkeypatch)
        if command[1] == "train":
            checked(stop.value.args[0].config)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_resolve_and_the_readme_leads_to_every_page():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https://)([^)]*)\)", prose(page)):
            file, _, anchor = link.partition("#")
            target = ((ROOT / page).parent / (file or Path(page).name)).resolve()
            assert target.exists(), (page, link)
            assert not anchor or anchor in anchors(target.relative_to(ROOT).as_posix()), link
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]


def test_the_settings_and_scripts_that_pages_name_exist():
    fields = {name for x in PRESETS.values() for name, _ in flatten(to_dict(x.config))}
    fields |= {name.rpartition(".")[0] for name in fields}
    fields |= {f"agent.{name}" for name in dir(muzero_jax.TrainedAgent)}
    setting = r"`(?:--)?((?:agent|env|self[_-]play|replay|learning|gate)\.[\w.-]+)"
    for page, text in PAGES.items():
        named = {name.replace("-", "_") for name in re.findall(setting, prose(page))}
        assert named <= fields, page
        for path in re.findall(r"\b(?:experiments|benchmarks|tests)/[\w/]+(?:\.\w+)?", text):
            assert (ROOT / path).exists(), page


def public_names(owner):
    if inspect.ismodule(owner):
        return owner.__all__
    names = {*vars(owner), *(field.name for field in dataclasses.fields(owner))}
    return [name for name in names if not name.startswith("_")]


@pytest.mark.parametrize("owner", [muzero_jax, muzero_jax.TrainedAgent, search, bench])
def test_the_api_page_lists_every_public_name_with_its_arguments_and_no_other(owner):
    section = prose("docs/api.md").split(f"\n## `{owner.__name__}`\n")[1].split("\n## ")[0]
    heads = " ".join(re.findall(r"^- ((?:`[^`]+`,?\s*)+):", section, re.M))
    entries = re.findall(r"`(\w+)(?:\(([^`]*)\))?`", heads)
    assert sorted(name for name, _ in entries) == sorted(public_names(owner))
    for name, arguments in entries:
        if arguments:
            real = inspect.signature(getattr(owner, name)).parameters.values()
            listed = re.findall(r"(\w+)(?:=([^,]+))?", arguments.replace('"', "'"))
            pairs = zip(listed, (x for x in real if x.name != "self"), strict=True)
            for (word, default), parameter in pairs:
                assert word == parameter.name, name
                assert default in ("", repr(parameter.default)), (name, word)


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
