"""Tables of settings, and how one is laid over another."""

from collections.abc import Mapping
from typing import Any

from ..llm.providers import placed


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
    """A model that says where it runs leaves behind the URL that was meant for another."""
    if "model" in top and placed(top["model"]) and top["model"] != base.get("model", top["model"]):
        base = {key: base[key] for key in base.keys() - {"base_url", "key_variable"}}
    return merged(base, top)
