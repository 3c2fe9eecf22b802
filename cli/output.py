"""Standard output has the result and nothing else: as JSON, or for a person to read."""

import json
import sys
from typing import Any


def print_result(record: Any, as_json: bool) -> None:
    from pydantic import TypeAdapter
    from rich.console import Console

    from ..traces.storage import FORMAT
    from . import tables  # noqa: F401 (it registers how each record is rendered)
    from .display import render

    if as_json:
        fields = json.loads(TypeAdapter(type(record)).dump_json(record))
        print(json.dumps({"format": FORMAT} | fields, separators=(",", ":")))
    else:
        Console(width=None if sys.stdout.isatty() else 120).print(render(record))
