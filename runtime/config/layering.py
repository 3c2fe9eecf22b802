"""Tables of settings, and how one is laid over another."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...llm.api.providers import PROVIDERS, placed
from ...llm.names import prefix_of


def merged(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """`base` overridden by `top`, table by table."""
    result = {**base, **top}
    for key in base.keys() & top.keys():
        if isinstance(base[key], Mapping) and isinstance(top[key], Mapping):
            result[key] = merged(base[key], top[key])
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


def overridden(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """Like `merged`, but a URL or a key's variable is not carried over to another server."""
    stale = set(_left_behind(base, top))
    base = {key: value for key, value in base.items() if key not in stale}
    result = {**base, **top}
    for key in base.keys() & top.keys():
        if isinstance(base[key], Mapping) and isinstance(top[key], Mapping):
            merge = merged if key in ("options", "extra_body") else overridden
            result[key] = merge(base[key], top[key])
    return result


def _left_behind(base: Mapping[str, Any], top: Mapping[str, Any]) -> Iterator[str]:
    for model, prefix in (("model", ""), ("embedder", "embedder_")):
        url, key = f"{prefix}base_url", f"{prefix}key_variable"
        if model in top and placed(top[model]) and top[model] != base.get(model, top[model]):
            yield from (url, key)
        had_a_server = url in base or prefix_of(base.get(model)) in PROVIDERS
        if url in top and had_a_server and top[url] != base.get(url):
            yield key
