"""Digests of live objects, such as an agent's graph or a LangChain model, for telling them apart.

A digest covers the user's code, all the values that it can reach, and the files that it names. It
is the same in every process. Whatever cannot be read gets a digest that nothing else ever has.
"""

import dis
import inspect
import io
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from copyreg import dispatch_table
from enum import Enum
from hashlib import sha256
from operator import methodcaller
from os.path import isfile
from pathlib import Path, PurePath
from textwrap import dedent
from types import CodeType, FunctionType, GeneratorType, MappingProxyType, MethodType, ModuleType
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langgraph.pregel import Pregel
from pydantic import BaseModel, SecretStr

from ..agents.seat import AgentGraph
from ..envs.sources import digest, digest_of, digests_of, is_file_name, is_library, sources_of

UNREADABLE = "unreadable"

# What their objects hold is the state of a connection or of this process, and not of the program.
_CONNECTIONS = {"aiohttp", "grpc", "httpx", "httpx2", "requests", "socket", "ssl", "urllib3"}
_PLUMBING = {
    *("_asyncio", "_contextvars", "_thread", "asyncio", "concurrent", "logging", "multiprocessing"),
    *("rich", "sqlite3", "subprocess", "threading", "tqdm", "weakref", *_CONNECTIONS),
}
_ADDRESS = re.compile(r"(^|_)(url|api_base|endpoint|host|proxy)$")
_NOT_A_SETTING = re.compile(r"(key|token|secret|password|headers|timeout|retries|verbose)$")


def graph_digests(graph: AgentGraph) -> dict[str, str]:
    """A digest of each node, of the wiring, and of each installed package that they use."""
    readers = {name: _Reader() for name in _pieces(graph)}
    found = {name: readers[name].digest(piece) for name, piece in _pieces(graph).items()}
    packages = sorted({package for reader in readers.values() for package in reader.packages})
    imports = "".join(f"import {package}\n" for package in packages)
    return found | digests_of(sources_of(imports, Path.cwd()))


def model_digest(model: BaseChatModel) -> str:
    """Of its class and settings. Its key and its address are not among them."""
    return _Reader().digest((type(model), _settings(model, addresses=False)))


def address_of(model: BaseChatModel) -> str:
    return _Reader().digest(_settings(model, addresses=True))


def _settings(model: BaseChatModel, addresses: bool) -> dict[str, object]:
    """LangChain marks clients, callbacks and caches as fields to exclude."""
    names = (name for name, field in type(model).model_fields.items() if not field.exclude)
    kept = (name for name in names if name != "metadata" and not _NOT_A_SETTING.search(name))
    return {n: getattr(model, n, None) for n in kept if bool(_ADDRESS.search(n)) == addresses}


def _pieces(graph: Pregel[Any, Any, Any, Any]) -> dict[str, object]:
    reducers = {name: getattr(each, "operator", None) for name, each in graph.channels.items()}
    builder = getattr(graph, "builder", None)
    state = {name: reducer for name, reducer in reducers.items() if reducer}, graph.store
    if builder is None:
        nodes = {name: node.bound for name, node in graph.nodes.items()}
        wiring: object = state, graph.config
    else:
        nodes = {name: spec.runnable for name, spec in builder.nodes.items()}
        routes = {
            start: [(branch.path, branch.ends) for branch in branches.values()]
            for start, branches in builder.branches.items()
            if branches
        }
        wiring = builder.edges, builder.waiting_edges, routes, builder.state_schema, state
        wiring = wiring, (graph.config or {}).get("configurable")
    return {**{f"node {name}": node for name, node in nodes.items()}, "wiring": wiring}


class _Reader:
    """Reads an object as `pickle` would, but a user's functions and classes by their content."""

    def __init__(self) -> None:
        self.packages: set[str] = set()
        self._seen: dict[int, tuple[object, str]] = {}
        self._written: set[str] = set()
        self._home = Path.cwd()

    def digest(self, thing: object) -> str:
        try:
            return digest(self._read(thing))
        except Exception:  # noqa: BLE001 (any object may refuse to be pickled, in its own way)
            return f"{UNREADABLE} {uuid4()}"

    def _read(self, thing: Any) -> object:
        if thing is None or type(thing) in (bool, int, float, complex):
            return thing
        if type(thing) is str or isinstance(thing, PurePath):
            return self._text(str(thing))
        if type(thing) in (bytes, bytearray):
            return sha256(thing).hexdigest()
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, "itself"  # Holding it keeps its id from being reused.
            self._seen[id(thing)] = thing, digest(self._content(thing))
        return self._seen[id(thing)][1]

    def _content(self, thing: Any) -> object:
        read, kind = self._read, type(thing)
        if kind in (list, tuple):
            return [*map(read, thing)]
        if kind in (set, frozenset):
            return sorted(repr(read(each)) for each in thing)
        if kind in (dict, MappingProxyType):
            return [(read(key), self._entry(key, value)) for key, value in list(thing.items())]
        if kind is CodeType:
            return thing.co_code, thing.co_exceptiontable, thing.co_names, self._constants(thing)
        if kind is FunctionType:
            return self._function(thing)
        if kind is MethodType:
            # A function such as `random.choice` is a method of an object that its module keeps.
            shared = getattr(sys.modules.get(thing.__module__), thing.__name__, None) is thing
            return read(thing.__func__), None if shared else read(thing.__self__)
        if isinstance(thing, ModuleType):
            return self._module(thing)
        if isinstance(thing, type):
            return self._class(thing)
        return read(kind), read(self._state(thing))

    def _state(self, thing: Any) -> object:
        match thing:
            case Pregel():
                return _pieces(thing)
            case BaseChatModel():
                return _settings(thing, addresses=False), _settings(thing, addresses=True)
            case Enum():
                return thing.name, thing.value
            case property():
                return thing.fget, thing.fset
            case staticmethod() | classmethod():
                return thing.__func__
            case GeneratorType():
                frame = thing.gi_frame
                return thing.gi_code, frame and (frame.f_lasti, dict(frame.f_locals))
            case SecretStr() | io.IOBase():
                return None
        module, attributes = type(thing).__module__, getattr(thing, "__dict__", {})
        if module.startswith("langgraph.") and hasattr(thing, "afunc"):
            own = attributes.get("tools_by_name", attributes.get("_tools_by_name"))
            return thing.func or thing.afunc, own
        if inspect.isbuiltin(thing):
            shared = getattr(sys.modules.get("random"), thing.__name__, None) is thing
            return thing.__name__, None if shared else thing.__self__
        if _is_from(thing, {"torch"}) and hasattr(thing, "detach"):
            plain = thing.detach().cpu()
            return str(thing.dtype), (plain.float() if plain.itemsize < 4 else plain).numpy()
        if not _is_users(module) and not isinstance(thing, BaseModel):
            is_client = any(_is_from(each, _CONNECTIONS) for each in attributes.values())
            if is_client or _is_from(thing, _PLUMBING) or module == "os":
                return str(getattr(thing, "base_url", None))
        reduced: Any = dispatch_table.get(type(thing), methodcaller("__reduce_ex__", 4))(thing)
        if isinstance(reduced, str):
            return reduced, attributes.get("__wrapped__")
        return reduced[:3], [*map(list, filter(None, reduced[3:5]))]

    def _function(self, function: FunctionType) -> object:
        values: dict[str, object] = {}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # The variable has no value yet.
                values[name] = cell.cell_contents
        values |= {"defaults": (function.__defaults__, function.__kwdefaults__)}
        file, module = function.__code__.co_filename, function.__globals__.get("__name__", "")
        if is_library(file) or not _is_users(module):
            return self._named(module, function.__qualname__), self._read(values)
        outer, self._home = self._home, Path(file).parent if isfile(file) else self._home  # noqa: PTH113
        try:
            sources = sources_of(dedent(inspect.getsource(function.__code__)), self._home)
        except OSError:  # It was typed at a prompt, so only its imports are known.
            imports = _operands(function.__code__, "IMPORT_NAME")
            sources = sources_of("".join(f"import {name}\n" for name in imports), self._home)
        self._written |= sources.written
        names = _operands(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
        values |= {n: function.__globals__.get(n) for n in names if n != "__file__"}
        values |= {"attributes": vars(function)}
        attributes = list(_operands(function.__code__, "LOAD_ATTR", "LOAD_METHOD"))
        for name, value in list(values.items()):
            if isinstance(value, ModuleType) and _is_users(value.__name__):
                values |= {f"{name}.{each}": vars(value).get(each) for each in attributes}
        content = self._read(function.__code__), self._read(values)
        self._home = outer
        return content, sorted(digests_of(sources).items())

    def _class(self, kind: type) -> object:
        if not _is_users(kind.__module__):
            return self._named(kind.__module__, kind.__qualname__)
        members = {
            name: value
            for name, value in vars(kind).items()
            if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
        }
        return kind.__qualname__, self._read(kind.__bases__), self._read(members)

    def _module(self, module: ModuleType) -> object:
        if not _is_users(module.__name__):
            return self._named(module.__name__, "")
        return sorted(digests_of(sources_of(f"import {module.__name__}", self._home)).items())

    def _constants(self, code: CodeType) -> object:
        return [each if type(each) is str else self._read(each) for each in code.co_consts]

    def _named(self, module: str, name: str) -> str:
        self.packages.add(module.partition(".")[0])
        return f"{module}:{name}"

    def _entry(self, key: object, value: object) -> object:
        is_output = isinstance(value, str | PurePath) and key in self._written
        return self._portable(str(value)) if is_output else self._read(value)

    def _text(self, text: str) -> object:
        """With the content of the file that it names, if it does."""
        places = (Path(text), self._home / text) if is_file_name(text) else ()
        file = next(filter(isfile, places), None)
        return (self._portable(text), digest_of(file)) if file else self._portable(text)

    def _portable(self, text: str) -> str:
        return text.removeprefix(str(self._home)) if self._home.name else text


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
