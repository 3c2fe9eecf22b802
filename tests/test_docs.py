"""The manual's examples run, its links lead somewhere, and it names every setting."""

import re
import shlex
import tomllib
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import pytest
from lessons import scripted
from mock_endpoint import MockEndpoint
from runs import first_option
from typer.main import get_command

from cosplay.cli.app import app
from cosplay.cli.settings import gather
from cosplay.cli.suites import chosen
from cosplay.evals import EvalConfig, EvolveConfig, evaluate
from cosplay.llm.vllm.server import Serving
from cosplay.runtime.config.presets import PRESETS
from cosplay.runtime.config.resolving import resolved
from cosplay.runtime.config.settings import Mining
from cosplay.skillbank import read_bank
from cosplay.training.plan import Training

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


LOGS = ROOT / "docs/walkthroughs/logs.md"


def blocks(language, skipping=None):
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    found = [(page, block) for page in PAGES for block in fence.findall(page.read_text("utf-8"))]
    return [pytest.param(block, id=page.name) for page, block in found if page != skipping]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    light = {"embedder": "lexical", "concurrency": 1, "mining": {"effort": 0.1}}
    monkeypatch.setitem(PRESETS, "model-free", PRESETS["model-free"] | light)
    few = {"episodes": 2, "validation_episodes": 2, "test_episodes": 2}
    monkeypatch.setitem(
        PRESETS, "standard", light | few | {"mining": {"effort": 0.1, "gate_episodes": 2}}
    )


def score(game, **settings):
    config = EvalConfig(game=game, **{"agent": "random", "episodes": 20} | settings)
    [result] = evaluate(config, out="runs/random").results
    assert result.failed == 0
    return result


@pytest.mark.parametrize("code", blocks("python", skipping=LOGS))
def test_python_examples_run(code, capsys):
    if "def make(" in code:
        Path("game.py").write_text(code)
        assert score("game.py:make").episodes == 20
        return
    score("examples/ferries.py:make")
    with MockEndpoint(scripted(first_option)) as server:
        exec(code.replace("http://127.0.0.1:8000/v1", server.url), {"__name__": "example"})
    assert capsys.readouterr().out or list(Path("skills").glob("*/SKILL.md"))


def test_the_walk_through_from_logs_prints_what_it_shows(capsys):
    fences = re.findall(r"^```(\w+)\n(.*?)^```", LOGS.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    steps = [(*step, shown) for step, (kind, shown) in pairwise(fences) if kind == "text"]
    assert len(steps) == 3
    for language, code, shown in steps:
        if language == "python":
            exec(code, {"__name__": "example"})
        else:
            app(shlex.split(code)[1:], standalone_mode=False)
        assert shown in capsys.readouterr().out


@pytest.mark.parametrize("script", blocks("sh"))
def test_commands_have_the_flags_and_files_that_they_name(script):
    for program, *arguments in (
        shlex.split(line, comments=True) for line in script.replace("\\\n", "").splitlines()
    ):
        if program == "cosplay":
            get_command(app).commands[arguments[0]].make_context("cosplay", arguments[1:])
        elif program == "python" and arguments[0] == "-m":
            assert find_spec(arguments[1])
        elif program == "python":
            assert (ROOT / arguments[0]).is_file()


@pytest.mark.parametrize("text", blocks("yaml"))
def test_bank_examples_play(text):
    Path("bank.yaml").write_text(text)
    assert read_bank("bank.yaml").skills
    result = score("tetris", agent="follower", bank="bank.yaml")
    assert result.mean > result.baselines[0].mean


@pytest.mark.parametrize("text", [b for b in blocks("toml") if "[project" not in b.values[0]])
def test_config_examples_are_valid(text):
    Path("run.toml").write_text(text)
    settings, _ = gather({"game": "avalon", "config": "run.toml"})
    for name in settings.get("suites", ()):
        assert chosen(settings | {"suite": name}, ()).configs
        return
    config = EvolveConfig.read(settings | {"train": False})
    assert resolved(config).given().keys() >= tomllib.loads(text).keys()


@pytest.mark.parametrize(
    ("page", "tables"),
    [("reference/configuration", [EvolveConfig, EvalConfig, Mining, Training]), ("gpu", [Serving])],
)
def test_every_setting_is_described(page, tables):
    text = (ROOT / f"docs/{page}.md").read_text("utf-8")
    names = {name for table in tables for name in table.model_fields}
    assert [name for name in names if not re.search(rf"`\[?{name}\]?`", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
