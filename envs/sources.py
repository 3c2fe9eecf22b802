"""Finds the files that a user's program is made of, by reading its source. Nothing is run.

A name that is computed, such as `f"level_{n}.txt"`, stands for every file that it could mean.
"""

import ast
import glob
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from hashlib import file_digest, sha256
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from itertools import dropwhile
from pathlib import Path

from ..traces.records import Facts
from ..traces.secrets import withheld

USER_MODULE = "cosplay_user_"

# A score no more depends on their releases than that of a built-in game does.
_FOUNDATIONS = {
    *("cosplay", "gymnasium", "langchain_core", "langgraph", "numpy", "pettingzoo", "PIL"),
    *("pydantic", "scipy", "typing_extensions", "yaml", *sys.stdlib_module_names),
}
_FILE_NAME = re.compile(r"[^\n\0]{1,250}\.\w{1,12}")
_FOLDER_NAME = re.compile(r"[\w ./\\:-]{1,250}")
_WRITES = re.compile(r"write_(text|bytes)|touch|unlink|save\w*|to_(csv|json)|\w*FileHandler")
_WRITE_MODE = re.compile(r"[bt]?[wax][bt+]*")
_LISTS = {"iterdir", "listdir", "scandir", "walk"}
_GLOBS = {"glob", "iglob", "rglob"}
_AS_SCRIPT = "__name__ == '__main__'"
_SMALL = 2**20


@dataclass(slots=True)
class Sources:
    """Each part goes by a name that stays the same when the program's folder is moved.

    `packages` are the installed ones that it imports, and `variables` those of the environment.
    `written` has the strings and variables that name its output, which is no part of it.
    """

    modules: dict[str, Path] = field(default_factory=dict)
    data: dict[str, Path] = field(default_factory=dict)
    packages: dict[str, ModuleSpec] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)


def sources_of(code: str | bytes, home: Path, options: Facts | None = None) -> Sources:
    """What code in the folder `home` imports and reads, however indirectly.

    The `options` that it is given may name files too.
    """
    PathFinder.invalidate_caches()
    found, nodes, due = Sources(), list[ast.AST](), [(code, "")]
    while due:
        text, package = due.pop()
        nodes += (own := _nodes(text))
        for spec in (s for name in _imports(own, package, home) for s in _specs(name, home)):
            if _is_installed(spec):
                found.packages[spec.name] = spec
            elif spec.origin and spec.name not in found.modules:
                found.modules[spec.name] = path = Path(spec.origin)
                due.append((path.read_bytes() if path.suffix == ".py" else "", spec.parent or ""))
    found.written = _written(nodes)
    names = {*_strings(nodes)}
    names |= {str(value) for key, value in (options or {}).items() if key not in found.written}
    homes = [home, *(path.parent for path in found.modules.values())]
    callees = {_callee(node) for node in nodes if isinstance(node, ast.Call)}
    found.data = _named_files(names, found.written, homes, callees)
    for node in nodes:
        if isinstance(node, ast.Call | ast.Subscript):
            reader = node.func if isinstance(node, ast.Call) else node.value
            if {"environ", "getenv"} & {*map(_last_name, ast.walk(reader))}:
                by_variable = any(isinstance(n, ast.Name) for n in _arguments(node))
                named = names if by_variable else {*_strings(ast.walk(node))}
                found.variables |= named & os.environ.keys()
    return found


def import_path(home: Path) -> list[str]:
    """`sys.path` with this folder: after what is installed, and before other games' folders."""
    loaded = [module for name, module in list(sys.modules.items()) if name.startswith(USER_MODULE)]
    folders = {str(home), *(str(Path(module.__file__ or "").parent) for module in loaded)}
    usual = list(dropwhile(folders.__contains__, reversed(sys.path)))[::-1]
    return list(dict.fromkeys([*usual, str(home), *sys.path]))


def digests_of(sources: Sources) -> dict[str, str]:
    """A digest of each part, by a name that a message can use. A key may change unnoticed."""
    values = {name: os.environ[name] for name in sources.variables}
    return {
        **{f"module {name}": digest_of(path) for name, path in sources.modules.items()},
        **{f"file {name}": digest_of(path) for name, path in sources.data.items()},
        **{
            f"package {name}": _package_digest(
                spec.origin, *(spec.submodule_search_locations or ())
            )
            for name, spec in sources.packages.items()
        },
        **{f"variable {n}": digest(v) for n, v in values.items() if withheld({n: v})[n] == v},
    }


def digest(*parts: object) -> str:
    """Of values whose `repr` is the same in every process."""
    return sha256(repr(parts).encode()).hexdigest()


def digest_of(file: Path) -> str:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


def is_library(file: str) -> bool:
    """Whether the file is Python's own or an installed package's, and not the user's."""
    python = sysconfig.get_path("stdlib") + os.sep, "<frozen"
    return file.startswith(python) or bool({"site-packages", "dist-packages"} & {*Path(file).parts})


def is_file_name(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) and not text.endswith(".log")


def _specs(name: str, home: Path) -> Iterator[ModuleSpec]:
    """The packages that an import passes through, and its module. An installed one ends them."""
    top, *rest = name.split(".")
    if not top.isidentifier() or top in _FOUNDATIONS or top == "__main__":
        return
    spec = PathFinder.find_spec(top, import_path(home))
    if spec is None:  # An editable install may have a finder of its own.
        spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    while spec:
        folders = list(spec.submodule_search_locations or ())
        yield spec
        if not rest or not folders or _is_installed(spec):
            return
        outer, spec = spec.name, PathFinder.find_spec(inner := rest.pop(0), folders)
        if spec:  # It was found by its last name, since its package need not have been imported.
            within = spec.submodule_search_locations
            spec.submodule_search_locations = within and list(within)
            spec.name = f"{outer}.{inner}"


def _is_installed(spec: ModuleSpec) -> bool:
    places = [spec.origin, *(spec.submodule_search_locations or ())]
    return any(is_library(place) or not os.path.exists(place) for place in places if place)  # noqa: PTH110


@cache
def _package_digest(origin: str | None, *folders: str) -> str:
    """Of its code and its small files, since a reinstalled package may keep its version.

    A process imports a package once, so it keeps the first digest too.
    """
    files = sorted(file for folder in folders for file in Path(folder).rglob("*"))
    files = files or [Path(origin or "")]
    kept = [file for file in files if file.suffix != ".pyc" and file.is_file()]
    sizes = [file.stat().st_size for file in kept]
    return digest([n if n > _SMALL else digest_of(f) for f, n in zip(kept, sizes, strict=True)])


def _nodes(code: str | bytes) -> list[ast.AST]:
    """Without what runs only when the file is a script, such as the call of `evolve` itself."""
    try:
        body = ast.parse(code).body
    except (SyntaxError, ValueError):  # Importing it will say so.
        return []
    guards = [s for s in body if isinstance(s, ast.If) and ast.unparse(s.test) == _AS_SCRIPT]
    kept = [s for s in body if s not in guards and not (guards and _is_main(s))]
    kept += (statement for guard in guards for statement in guard.orelse)
    return [node for statement in kept for node in ast.walk(statement)]


def _is_main(statement: ast.stmt) -> bool:
    return getattr(statement, "name", None) == "main"


def _imports(nodes: list[ast.AST], package: str, home: Path) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [base, node.module]))
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and _callee(node) in ("import_module", "__import__"):
            name = _pattern(node.args[0]) if node.args else "*"
            yield (name := package + name if name.startswith(".") else name)
            stem = name.strip(".").replace(".", "/")
            for file in home.glob(f"{stem}.py") if "*" in stem else ():
                yield ".".join(file.relative_to(home).with_suffix("").parts)


def _strings(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text or isinstance(node, ast.JoinedStr | ast.BinOp):
            yield _pattern(node)


def _pattern(node: ast.AST) -> str:
    """The text of an expression, with `*` for whatever only running it would tell."""
    match node:
        case ast.Constant(str(text)):
            return re.sub(r"\{\w*(:\w*)?\}|%\d*[sd]", "*", text)
        case ast.JoinedStr(parts):
            return re.sub(r"\*+", "*", "".join(map(_pattern, parts)))
        case ast.BinOp(left, ast.Add(), right):
            return _pattern(ast.JoinedStr([left, right]))
    return "*"


def _written(nodes: list[ast.AST]) -> set[str]:
    """The strings and variables that name where the program writes, such as a log.

    A function's own variable is followed only within that function, since another function may
    read from a variable of the same name.
    """
    functions = [n for n in nodes if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
    scope = {node: function for function in reversed(functions) for node in ast.walk(function)}
    local = {(scope.get(n), n.arg) for n in nodes if isinstance(n, ast.arg)}
    stores = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    local |= {(scope.get(name), name.id) for name in stores}

    def mentions(tree: ast.AST) -> set[tuple[ast.AST | None, str]]:
        owners = ((scope.get(n), n.id) for n in ast.walk(tree) if isinstance(n, ast.Name))
        own = {owner for owner in owners if owner in local}
        return own | {(None, name) for name in _mentions(tree) - {name for _, name in own}}

    written: set[tuple[ast.AST | None, str]] = set()
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        opens = _callee(call) == "open" and any(_WRITE_MODE.fullmatch(_pattern(g)) for g in given)
        if opens or _WRITES.fullmatch(_callee(call)):
            is_path = _callee(call).startswith("write_")
            written.update(*map(mentions, [call.func, *([] if is_path else given[:1])]))
    for node in reversed(nodes):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                owner = scope.get(target) if isinstance(target, ast.Name) else None
                if (owner, _last_name(target)) in written:
                    written |= mentions(node.value)
    return {name for _, name in written}


def _named_files(
    names: set[str], written: set[str], homes: list[Path], callees: set[str]
) -> dict[str, Path]:
    """The files of these names beside the code, in the working folder, or in a folder named.

    Code that lists folders may read any file of a folder that it names. Outside such a folder,
    `f"{name}.json"` stands only for the names that the code spells out, and for numbers. Otherwise
    a result saved beside the game would count as a change to the game.
    """
    names |= {name.removeprefix("*/") for name in names - written}
    patterns = sorted(filter(is_file_name, names - written))
    roots = dict.fromkeys([*homes, Path.cwd()], "")
    for home in homes:  # As in `HERE.parent / "data"`.
        roots.setdefault(home.parent, "")
    folders = sorted(n for n in names if _FOLDER_NAME.fullmatch(n) and n.strip("./\\ "))
    for _ in range(2):  # As in `HERE / "data" / "levels"`.
        for root, prefix in list(roots.items()):
            for name in (name for name in folders if os.path.isdir(root / name)):  # noqa: PTH112
                roots.setdefault(root / name, f"{prefix}{Path(name).name}/")
    found: dict[Path, str] = {}
    for root, prefix in roots.items():
        listed = callees & _LISTS and prefix and root.name not in written
        for pattern in [*patterns, "*"] if listed else patterns:
            exact = glob.escape(pattern).replace("[*]", "*")
            for name in sorted(glob.glob(exact, root_dir=root, recursive=True)):  # noqa: PTH207
                stem = (path := root / name).stem
                vague = pattern.startswith("*.") and not prefix and not callees & _GLOBS
                if vague and stem not in names and not stem.isdecimal():
                    continue
                if path.is_file() and os.access(path, os.R_OK):
                    found.setdefault(path, path.name if name == str(path) else prefix + name)
    files: dict[str, Path] = {}
    for path, name in found.items():
        if files.setdefault(name, path) != path and digest_of(files[name]) != digest_of(path):
            files[f"{name} ({len(files)})"] = path
    return files


def _mentions(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    return {*map(_last_name, nodes), *_strings(nodes)} - {""}


def _arguments(node: ast.Call | ast.Subscript) -> list[ast.expr]:
    return node.args[:1] if isinstance(node, ast.Call) else [node.slice]


def _callee(call: ast.Call) -> str:
    return _last_name(call.func)


def _last_name(node: ast.AST) -> str:
    return getattr(node, "id", getattr(node, "attr", ""))
