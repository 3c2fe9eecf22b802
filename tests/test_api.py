"""What programs may rely on. To change it on purpose: python tests/test_api.py > tests/api.txt"""

import ast
import dataclasses
import inspect
import re
from hashlib import sha256
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel
from typer.main import get_command

from cosplay import graphs
from cosplay.agents import prompts
from cosplay.cli.app import app

ROOT = Path(__file__).parents[1]
PACKAGES = ("agents", "envs", "evals", "graphs", "skillbank", "traces")
SEAT_INTERNALS = {
    "agent",
    "_match",
    "_chosen",
    "segments",
    "calls",
    "ask",
    "checked",
    "commit",
    "voice",
}


def signature(function):
    """Without annotations, whose spelling depends on the version of Python."""
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    text = str(found.replace(parameters=bare, return_annotation=found.empty))
    return re.sub(r"<[^>]*>", "...", text) + " async" * inspect.iscoroutinefunction(function)


def members(kind):
    if issubclass(kind, BaseModel):
        yield from kind.model_fields
        return
    if dataclasses.is_dataclass(kind):
        yield from (field.name for field in dataclasses.fields(kind))
    elif issubclass(kind, dict):
        yield from kind.__annotations__
    for name, member in vars(kind).items():
        if isinstance(member, property):
            yield name
        elif inspect.isfunction(member) and (
            name[0] != "_" or (name == "__init__" and not dataclasses.is_dataclass(kind))
        ):
            yield name + signature(member)


def surface():
    for package in PACKAGES:
        module = import_module(f"cosplay.{package}")
        for name in module.__all__:
            thing, path = getattr(module, name), f"{package}.{name}"
            if inspect.isclass(thing):
                hidden = SEAT_INTERNALS if name == "Seat" else ()
                shown = [m for m in members(thing) if m.partition("(")[0] not in hidden]
                yield from [path, *(f"{path}.{member}" for member in shown)]
            else:
                yield path + signature(thing)
    for build in (graphs.episode_graph, graphs.skill_bank_graph, graphs.coevolution_graph):
        yield f"nodes of {build.__name__}: {' '.join(sorted(build().nodes))}"
    for name, command in get_command(app).commands.items():
        yield f"cosplay {name} {' '.join(sorted(p.opts[0] for p in command.params))}"


def test_the_public_names_and_signatures_are_as_pinned():
    assert list(surface()) == (ROOT / "tests/api.txt").read_text().splitlines()


def test_the_docs_and_examples_import_only_public_names():
    pages = "\n".join(
        page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    )
    programs = re.findall(r"^```python\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)
    programs += [path.read_text("utf-8") for path in ROOT.glob("examples/*.py")]
    imports = [
        n for code in programs for n in ast.walk(ast.parse(code)) if isinstance(n, ast.ImportFrom)
    ]
    ours = [node for node in imports if node.module.startswith("cosplay")]
    assert len(ours) > 10
    for node in ours:
        assert {name.name for name in node.names} <= set(import_module(node.module).__all__)


def test_a_change_to_the_prompts_wording_comes_with_a_new_version():
    def words(name):
        tree = ast.parse((ROOT / f"agents/{name}.py").read_text("utf-8"))
        notes = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = (n for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in notes)
        return sorted({node.value for node in texts if " " in str(node.value)})

    wording = [words(name) for name in ("prompts", "wording", "react", "voyager")]
    assert (prompts.VERSION, sha256(str(wording).encode()).hexdigest()[:8]) == (2, "e7141d80")


if __name__ == "__main__":
    print(*surface(), sep="\n")
