"""What programs may rely on. To change it on purpose: python tests/test_api.py > tests/api.txt"""

import ast
import dataclasses
import inspect
import re
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

from pydantic import BaseModel
from typer.main import get_command

from cosplay import graphs
from cosplay.agents import prompts
from cosplay.cli.app import app
from cosplay.evals.evolution import AFTER, BANKLESS, BEFORE, TRAINED, UNTRAINED
from cosplay.evals.sheets import COLUMNS
from cosplay.runtime.task_runs import LearnConfig

ROOT = Path(__file__).parents[1]
PACKAGES = ("agents", "envs", "evals", "graphs", "skillbank", "traces")
# The built-in nodes need these, and programs must not.
INTERNAL = {
    "Seat": {"graph", "samplers", "store", "embedder", "guard", "take", "segments", "calls"}
    | {"ask", "checked", "turns_played", "commit", "sampler"},
    "Task": {"follower", "identity", "play", "gather", "judge", "logged", "converses"},
    "Candidate": {"support", "dormant", "written", "id", "shrinks", "mined", "has_conditions"}
    | {"names", "on", "credited", "tuned"},
    "Library": {"meaning", "traffic", "shelf"},
    "Coach": {"brief", "stamp", "objection", "require_progress"},
    "Check": {"covers", "unmet"},
    "Edit": {"replaces", "applied"},
    "Proposal": {"returned", "calls", "parents"},
    "DecisionState": {"active", "intention_step", "rethink"},
    "Traits": {"has_greedy", "breakdown", "starts", "step_cost", "shows_all", "version"},
    "View": {"dry_spell", "sensed_facts", "unsensed", "without", "shadowed"},
    "Group": {"rescored"},
    "RoundState": {"episodes", "reward_scale"},
    "RoundReport": {"reward_scale"},
    "Run": {"settings"},
}
LAZY = dict.fromkeys(["BaseStore", "CoachMiddleware"], object)
"""Types whose modules are imported only on use."""
METHODS = {"Bank": ["applicable"]}


def signature(function):
    """Without annotations, whose spelling depends on the version of Python."""
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    text = str(found.replace(parameters=bare, return_annotation=found.empty))
    return re.sub(r"<[^>]*>", "...", text) + " async" * inspect.iscoroutinefunction(function)


def members(kind):
    """Each with its type. Of a pydantic model, only the fields and METHODS are public."""
    if issubclass(kind, BaseModel):
        yield from ((name, field.annotation) for name, field in kind.model_fields.items())
        shown = METHODS.get(kind.__name__, ())
        yield from ((name + signature(getattr(kind, name)), None) for name in shown)
        return
    hints = get_type_hints(kind)
    yield from ((name, hint) for name, hint in hints.items() if name != "metadata")
    for name, member in vars(kind).items():
        if isinstance(member, property):
            yield name, get_type_hints(member.fget, localns=LAZY).get("return")
        elif isinstance(member, classmethod):
            yield name + signature(getattr(kind, name)), None
        elif inspect.isfunction(member) and not (name[0] == "_" and dataclasses.is_dataclass(kind)):
            yield name + signature(member), get_type_hints(member).get("return")


def records_in(hint):
    ours = inspect.isclass(hint) and hint.__module__.startswith("cosplay.")
    if ours and (dataclasses.is_dataclass(hint) or issubclass(hint, BaseModel)):
        yield hint
    for argument in get_args(hint):
        yield from records_in(argument)


def described(kind, seen):
    """The class, then every record that its members lead to."""
    if kind in seen:
        return
    seen.add(kind)
    hidden = INTERNAL.get(kind.__name__, ())
    public = [
        (name, hint)
        for name, hint in members(kind)
        if name.partition("(")[0] not in hidden and not re.match(r"_(?!_init__)", name)
    ]
    yield from (f"{kind.__name__}.{name}" for name, _ in public)
    for _, hint in public:
        for record in records_in(hint):
            if not record.__module__.endswith((".conditions", ".weights")):  # Public as text alone.
                yield from described(record, seen)


def surface():
    seen = set()
    for package in PACKAGES:
        module = import_module(f"cosplay.{package}")
        for name in module.__all__:
            thing, path = getattr(module, name), f"{package}.{name}"
            if inspect.isclass(thing):
                yield from [path, *described(thing, seen)]
            else:
                yield path + signature(thing)
    yield f"settings of learn: {' '.join(LearnConfig.model_fields)}"
    yield f"columns of results.csv: {' '.join(COLUMNS)}"
    yield f"rows of evolve: {', '.join([BEFORE, AFTER, UNTRAINED, TRAINED, BANKLESS])}"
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

    files = ("prompts", "wording", "baselines/react", "baselines/voyager")
    wording = [words(name) for name in files]
    assert (prompts.VERSION, sha256(str(wording).encode()).hexdigest()[:8]) == (7, "b37beaba")


if __name__ == "__main__":
    print(*surface(), sep="\n")
