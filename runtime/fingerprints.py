"""Digests of live objects, such as an agent's graph or a LangChain model, for telling them apart.

A digest covers the user's code, all the values that it can reach, and the files that it names. It
is the same in every process, which a pickle is not. An object that cannot be pickled gets a digest
that nothing else ever has.
"""

import dis
import inspect
import io
import random
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from operator import methodcaller
from os.path import isdir
from pathlib import Path, PurePath
from textwrap import dedent
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
from cloudpickle import Pickler
from langchain_core.language_models import BaseChatModel
from langgraph.pregel import Pregel
from pydantic import BaseModel, SecretStr

from ..envs.sources import FILE_NAME, digest, is_library, sources_of

UNREADABLE = "unreadable"

# Objects of these packages hold the state of a connection or of this process, not of the program.
_CONNECTIONS = {"aiohttp", "grpc", "httpx", "httpx2", "requests", "socket", "ssl", "urllib3"}
_PLUMBING = {
    *("_asyncio", "_contextvars", "_thread", "asyncio", "concurrent", "logging", "multiprocessing"),
    *("os", "rich", "sqlite3", "subprocess", "threading", "tqdm", "weakref", *_CONNECTIONS),
}
_ADDRESS = re.compile(r"(^|_)(url|api_base|endpoint|host|proxy)$")
_NOT_A_SETTING = re.compile(r"(key|token|secret|password|headers|timeout|retries|verbose)$")


def fingerprint(thing: object) -> str:
    """Digest an object, with the modules, packages and files that its code uses."""
    reader = _Reader()
    try:
        content = reader.read(thing)
        found = (sources_of(home, *reader.code, values=reader.paths) for home in reader.homes)
        return digest(content, sorted({part for each in found for part in each.digests().items()}))
    except Exception:  # noqa: BLE001 (any object may refuse to be pickled, in its own way)
        return f"{UNREADABLE} {uuid4()}"


def model_settings(model: BaseChatModel, addresses: bool) -> dict[str, object]:
    """A model's settings, or else its addresses. Keys, clients and callbacks are in neither."""
    names = (name for name, field in type(model).model_fields.items() if not field.exclude)
    kept = (name for name in names if name != "metadata" and not _NOT_A_SETTING.search(name))
    return {n: getattr(model, n, None) for n in kept if bool(_ADDRESS.search(n)) == addresses}


def graph_parts(graph: Pregel[Any, Any, Any, Any]) -> dict[str, object]:
    """Each node of a graph, and its wiring, under names that messages can use."""
    reducers = {name: getattr(each, "operator", None) for name, each in graph.channels.items()}
    wiring: list[object] = [{name: each for name, each in reducers.items() if each}, graph.store]
    wiring.append((graph.config or {}).get("configurable"))
    if builder := getattr(graph, "builder", None):
        routes = [(start, [*each.values()]) for start, each in builder.branches.items() if each]
        wiring += builder.edges, builder.waiting_edges, routes, builder.state_schema
    return {f"node {name}": node.bound for name, node in graph.nodes.items()} | {"wiring": wiring}


class _Reader:
    """Reads an object as `pickle` would, but a user's functions and classes by their content.

    On the way it collects their `code`, its `homes`, and the values that may be `paths`, by name.
    """

    def __init__(self) -> None:
        self._here = Path.cwd()
        self.homes, self.code, self.paths = {self._here}, set[str](), set[tuple[str, str]]()
        self._seen: dict[int, tuple[object, str]] = {}

    def read(self, thing: Any, name: object = None) -> object:
        if thing is None or type(thing) in (bool, int, float, complex):
            return thing
        if type(thing) in (bytes, bytearray):
            return sha256(thing).hexdigest()
        if type(thing) is str or isinstance(thing, PurePath):
            if FILE_NAME.fullmatch(text := str(thing)) or isdir(text):  # noqa: PTH112
                self.paths.add((str(name), text))
            return text.removeprefix(str(self._here)) if self._here.name else text
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, "itself"  # Holding it keeps its id from being reused.
            self._seen[id(thing)] = thing, digest(self._content(thing))
        return self._seen[id(thing)][1]

    def _content(self, thing: Any) -> object:
        read, kind = self.read, type(thing)
        if kind in (list, tuple):
            return [*map(read, thing)]
        if kind in (set, frozenset):
            return sorted(repr(read(each)) for each in thing)
        if kind is dict:
            return [(read(key), read(value, key)) for key, value in list(thing.items())]
        if kind is CodeType:
            return thing.co_code, thing.co_exceptiontable, thing.co_names, read(thing.co_consts)
        if kind is FunctionType:
            return read(self._function(thing))
        if isinstance(thing, ModuleType):
            return self._imported(thing.__name__)
        if not isinstance(thing, type):
            return read(kind), read(_state(thing))
        if not _is_users(thing.__module__):
            return self._imported(thing.__module__), thing.__qualname__
        members = {
            name: value
            for name, value in vars(thing).items()
            if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
        }
        return thing.__qualname__, read(thing.__bases__), read(members)

    def _function(self, function: FunctionType) -> object:
        code, values = function.__code__, dict[str, object]()
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                values[name] = cell.cell_contents
        defaults = function.__defaults__, function.__kwdefaults__
        module = function.__globals__.get("__name__", "")
        if is_library(code.co_filename) or not _is_users(module):
            return self._imported(module), function.__qualname__, values, defaults
        if (file := Path(code.co_filename)).is_file():
            self.homes.add(file.parent)
        self.code |= {f"import {name}" for name in _operands(code, "IMPORT_NAME")}
        with suppress(OSError):  # A function that was typed at a prompt has no source.
            self.code.add(dedent(inspect.getsource(code)))
        names = _operands(code, "LOAD_GLOBAL", "LOAD_NAME")
        values |= {name: function.__globals__.get(name) for name in names if name != "__file__"}
        for name, value in list(values.items()):  # A program may set `config.LEVEL` as it runs.
            if isinstance(value, ModuleType) and _is_users(value.__name__):
                attributes = _operands(code, "LOAD_ATTR", "LOAD_METHOD")
                values[name] = value, {each: vars(value).get(each) for each in attributes}
        return code, values, defaults, vars(function)

    def _imported(self, module: str) -> str:
        self.code.add(f"import {module}")
        return module


def _state(thing: Any) -> object:
    """What an instance holds, without what differs from one process to the next."""
    kind, attributes = type(thing), getattr(thing, "__dict__", {})
    if isinstance(thing, Pregel):
        return graph_parts(thing)
    if isinstance(thing, BaseChatModel):
        return model_settings(thing, addresses=False), model_settings(thing, addresses=True)
    if kind.__module__.startswith("langgraph.") and hasattr(thing, "afunc"):
        tools = attributes.get("tools_by_name", attributes.get("_tools_by_name"))
        return thing.func or thing.afunc, tools
    if _is_from(thing, {"torch"}) and hasattr(thing, "detach"):
        plain = thing.detach().cpu()
        return str(thing.dtype), (plain.float() if plain.itemsize < 4 else plain).numpy()
    # `random.choice` is a method of a generator that each process seeds for itself.
    is_shared = any(thing is getattr(m.random, "__self__", None) for m in (random, np.random))
    if is_shared or isinstance(thing, SecretStr | io.IOBase):
        return None
    if not _is_users(kind.__module__) and not isinstance(thing, BaseModel):
        is_client = any(_is_from(each, _CONNECTIONS) for each in attributes.values())
        if is_client or _is_from(thing, _PLUMBING):
            return str(getattr(thing, "base_url", None))
    reduced: Any = Pickler.dispatch_table.get(kind, methodcaller("__reduce_ex__", 4))(thing)
    if isinstance(reduced, str):  # Pickle would store only its name, as for `functools.cache`.
        return reduced, attributes.get("__wrapped__")
    return reduced[:3], [*map(list, filter(None, reduced[3:5]))]


def _operands(code: CodeType, *operations: str) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in operations)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _operands(inner, *operations)


def _is_users(module: str) -> bool:
    package = module.partition(".")[0]
    if package == "cosplay" or package in sys.stdlib_module_names or package.startswith("_cython"):
        return False
    files = (getattr(sys.modules.get(name), "__file__", None) for name in (module, package))
    return not any(is_library(file) for file in files if file)


def _is_from(thing: object, packages: set[str]) -> bool:
    return any(kind.__module__.partition(".")[0] in packages for kind in type(thing).__mro__)
