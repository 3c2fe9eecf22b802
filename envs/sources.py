"""Finds what a user's program is made of, by reading its source. Nothing is run.

Watching a program play would miss what only a rare turn opens, so this errs the other way. An
imported package counts as a whole, and a computed name such as `f"level_{n}.txt"` stands for every
file that it could mean.
"""

import ast
import glob
import os
import re
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import file_digest, sha256
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import dropwhile, product
from os.path import isdir
from pathlib import Path

from ..traces.secrets import withheld

USER_MODULE = "cosplay_user_"
FILE_NAME = re.compile(r"[^\n\0]{1,250}\.(?!log$)\w{1,12}")

# Upgrading one of these does not make a built-in game another game, so it does not for a user's.
_FOUNDATIONS = {
    *("cloudpickle", "cosplay", "gymnasium", "langchain_core", "langgraph", "numpy", "pettingzoo"),
    *("PIL", "pydantic", "scipy", "typing_extensions", "yaml", *sys.stdlib_module_names),
}
_LOOKS_BESIDE = re.compile(rb"__file__|__path__|resources|pkgutil")
_SAVES = re.compile(r"save\w*|to_(csv|json)|\w*FileHandler")
_WRITE_MODE = re.compile(r"[bt]?[wax][bt+]*")


@dataclass(frozen=True, slots=True)
class Sources:
    """The user's own modules and data files, installed packages, and environment variables."""

    modules: dict[str, tuple[Path, ...]]
    data: list[Path]
    packages: dict[str, tuple[Path, ...]]
    variables: dict[str, str]

    @property
    def code(self) -> list[Path]:
        return [file for name in sorted(self.modules) for file in self.modules[name]]

    def digests(self) -> dict[str, str]:
        """Digest each part, under a name that messages can use and that a move does not change."""
        found = {
            f"module {name}": digest([(file.name, digest_of(file)) for file in files])
            for name, files in self.modules.items()
        }
        for name in {file.name for file in self.data}:  # Several folders may have such a file.
            copies = dict.fromkeys(digest_of(file) for file in self.data if file.name == name)
            found[f"file {name}"] = digest(*copies)
        found |= {f"package {name}": _installed(places) for name, places in self.packages.items()}
        return found | {f"variable {name}": digest(value) for name, value in self.variables.items()}


def sources_of(
    home: Path, *texts: str | bytes, values: Iterable[tuple[str, object]] = ()
) -> Sources:
    """Find what code in the folder `home` imports and reads, however indirectly.

    The `values` that the code is given by name, such as a game's options, may name files too.
    """
    PathFinder.invalidate_caches()
    modules, packages = dict[str, tuple[Path, ...]](), dict[str, tuple[Path, ...]]()
    nodes = [node for text in texts for node in _nodes(text)]
    while due := {*_imports(nodes, home)} - {*modules, *packages, *_FOUNDATIONS, "__main__"}:
        for name in sorted(due):
            places = _places(name, home)
            if any(is_library(str(place)) for place in places):
                packages[name] = places
            else:
                modules[name] = files = tuple(_files(places, "*.py", "*.so", "*.pyd"))
                nodes += (node for file in files for node in _nodes(file.read_bytes()))
    outputs, names = _outputs(nodes), {*map(_name, nodes)}
    strings = {*map(_pattern, nodes), *(str(value) for key, value in values if key not in outputs)}
    code = [file for files in modules.values() for file in files]
    homes = {home, *(file.parent for file in code if _LOOKS_BESIDE.search(file.read_bytes()))}
    # A shell sets `_` to the command that it ran, and code has that string for other reasons.
    variables = {name: os.environ[name] for name in strings & os.environ.keys() - {"_"}}
    plain = variables.items() & withheld(variables).items()  # A new API key changes no game.
    return Sources(
        {name: files for name, files in modules.items() if files},
        _named_files(strings, outputs, homes, names),
        packages,
        dict(plain) if names & {"environ", "getenv"} else {},
    )


def import_path(home: Path) -> list[str]:
    """`sys.path` with this folder: after what is installed, and before other games' folders."""
    loaded = [module for name, module in list(sys.modules.items()) if name.startswith(USER_MODULE)]
    folders = {str(home), *(str(Path(module.__file__ or "").parent) for module in loaded)}
    usual = list(dropwhile(folders.__contains__, reversed(sys.path)))[::-1]
    return list(dict.fromkeys([*usual, str(home), *sys.path]))


def digest(*parts: object) -> str:
    """Digest values whose `repr` is the same in every process."""
    return sha256(repr(parts).encode()).hexdigest()


def digest_of(file: Path) -> str:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


def is_library(file: str) -> bool:
    """Whether the file is Python's own or an installed package's, and not the user's."""
    python = sysconfig.get_path("stdlib") + os.sep, "<frozen"
    return file.startswith(python) or bool({"site-packages", "dist-packages"} & {*Path(file).parts})


@cache
def _installed(places: tuple[Path, ...]) -> str:
    """Digest a package's files, since a reinstalled package may keep its version.

    A large file counts by its size. Python imports a package once, so the digest is kept too.
    """
    sizes = {file: file.stat().st_size for file in _files(places, "*") if file.suffix != ".pyc"}
    return digest([size if size > 2**20 else digest_of(file) for file, size in sizes.items()])


def _places(name: str, home: Path) -> tuple[Path, ...]:
    """The folders of the package that `import name` would find, or the module's file."""
    spec = PathFinder.find_spec(name, import_path(home))
    if spec is None:  # An editable install may have a finder of its own.
        with suppress(ValueError):  # A module that was made in memory has no spec.
            spec = find_spec(name)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else ()
    return tuple(Path(place) for place in places if place)


def _files(places: tuple[Path, ...], *patterns: str) -> list[Path]:
    inside = (file for place, pattern in product(places, patterns) for file in place.rglob(pattern))
    return sorted(filter(Path.is_file, [*places, *inside]))


@lru_cache(64)
def _nodes(text: str | bytes) -> list[ast.AST]:
    """Parse code, without what runs only as a script, such as the call of `evolve` itself."""
    try:
        body = ast.parse(text).body
    except (SyntaxError, ValueError):  # Importing it will report that.
        return []
    ifs = (statement for statement in body if isinstance(statement, ast.If))
    for guard in [each for each in ifs if ast.unparse(each.test) == "__name__ == '__main__'"]:
        body = [s for s in body if s != guard and getattr(s, "name", "") != "main"] + guard.orelse
    return [node for statement in body for node in ast.walk(statement)]


def _imports(nodes: list[ast.AST], home: Path) -> Iterator[str]:
    """The top-level names that the code imports. A relative import stays inside its package."""
    for node in nodes:
        match node:
            case ast.Import(aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(str(module), _, 0):
                yield module.partition(".")[0]
            case ast.Call(func, [first, *_]) if _name(func) in ("import_module", "__import__"):
                top = _pattern(first).partition(".")[0]
                matches = (file.stem for file in home.glob(f"{top}.py"))
                yield from filter(str.isidentifier, [top, *matches])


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


def _outputs(nodes: list[ast.AST]) -> set[str]:
    """The strings and variables that name where the program writes, such as a log.

    A variable that is bound twice may name an input as well, so it is not followed.
    """
    stores = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store))
    bound = Counter([*map(ast.unparse, stores), *(n.arg for n in nodes if isinstance(n, ast.arg))])
    assignments = (node for node in nodes if isinstance(node, ast.Assign | ast.AnnAssign))
    value_of = {ast.unparse(next(ast.iter_child_nodes(each))): each.value for each in assignments}
    due = [path for node in nodes if isinstance(node, ast.Call) for path in _written_by(node)]
    found = set[str]()
    while due:
        for node in ast.walk(due.pop()):
            found.add(_pattern(node))
            if _name(node) and bound[variable := ast.unparse(node)] <= 1:
                found.add(_name(node))
                due += filter(None, [value_of.pop(variable, None)])
    return found


def _written_by(call: ast.Call) -> list[ast.expr]:
    """The parts of a call that name a file to write, if it writes one."""
    callee, given = _name(call.func), [*call.args, *(keyword.value for keyword in call.keywords)]
    if callee == "open" and any(_WRITE_MODE.fullmatch(_pattern(each)) for each in given):
        return [call.func, given[0]]
    if callee in ("write_text", "write_bytes", "touch", "unlink"):
        return [call.func]
    return given[:1] if _SAVES.fullmatch(callee) else []


def _named_files(
    strings: set[str], outputs: set[str], homes: set[Path], names: set[str]
) -> list[Path]:
    """The files that the strings name: beside or above the code, here, or in a folder they name."""
    roots = {*homes, *(home.parent for home in homes), Path.cwd()}
    inputs = {each for text in strings - outputs for each in (text, text.removeprefix("*/"))}
    folder_names, folders = {text for text in strings | inputs if text.strip("./\\ ")}, set[Path]()
    for _ in range(2):  # As in `HERE / "data" / "levels"`.
        folders |= {*filter(isdir, (a / b for a, b in product(roots | folders, folder_names)))}
    found = set[Path]()
    if names & {"iterdir", "listdir", "scandir", "walk"}:
        found |= {f for each in folders - roots if each.name not in outputs for f in each.glob("*")}
    for root, pattern in product(roots | folders, filter(FILE_NAME.fullmatch, inputs)):
        # Beside the code, `f"{name}.json"` means only numbers and names that the code spells out.
        # Otherwise a result saved beside a game would count as a change to the game.
        vague = pattern[:2] == "*." and root in roots and not names & {"glob", "iglob", "rglob"}
        exact = glob.escape(pattern).replace("[*]", "*")
        files = (root / name for name in glob.glob(exact, root_dir=root, recursive=True))  # noqa: PTH207
        found |= {f for f in files if not vague or f.stem in strings or f.stem.isdecimal()}
    return sorted({file.resolve() for file in found if file.is_file() and os.access(file, os.R_OK)})


def _name(node: ast.AST) -> str:
    """The last name in `open` or `path.open`. Other nodes have none."""
    return getattr(node, "id", getattr(node, "attr", ""))
