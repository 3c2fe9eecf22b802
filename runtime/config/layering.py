"""Tables of settings, and the one rule by which a table is laid over another."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...llm.api.providers import PROVIDERS, placed
from ...llm.names import prefix_of

FOREIGN = ("options", "prices", "extra_body")
"""Tables whose keys are a game's, a model's or a server's, and so mean nothing to cosplay."""


def merged(*layers: Mapping[str, Any], foreign: bool = False) -> dict[str, Any]:
    """Lay each table over those before it, key by key at every depth.

    A URL or a key's variable belongs to its server, so a layer that names another server drops it.
    """
    result: dict[str, Any] = {}
    for layer in layers:
        for key in [] if foreign else [*_of_old_server(result, layer)]:
            result.pop(key, None)
        for key, value in layer.items():
            if isinstance(value, Mapping) and isinstance(result.get(key), Mapping):
                result[key] = merged(result[key], value, foreign=foreign or key in FOREIGN)
            else:
                result[key] = value
    return result


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """Every value, by its dotted key."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flattened(value).items()}
        else:
            flat[key] = value
    return flat


def _of_old_server(base: Mapping[str, Any], top: Mapping[str, Any]) -> Iterator[str]:
    for model, prefix in (("model", ""), ("embedder", "embedder_")):
        url, key = f"{prefix}base_url", f"{prefix}key_variable"
        if model in top and placed(top[model]) and top[model] != base.get(model, top[model]):
            yield from (url, key)
        had_a_server = url in base or prefix_of(base.get(model)) in PROVIDERS
        if url in top and had_a_server and top[url] != base.get(url):
            yield key
