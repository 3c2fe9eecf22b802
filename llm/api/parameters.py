"""Adapts a request's parameters to what its server accepts.

Every request keeps a cap on its reply, and every field of the user's `extra_body`. A refusal
changes only its own call, until several calls have agreed that a parameter is to blame.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from ...traces.errors import InputError
from .faults import Cause, Fault

Body: TypeAlias = dict[str, Any]

CAPS = ("max_tokens", "max_completion_tokens")
SMALLEST_CAP = 16
REFUSALS = 3
"""How many calls must need a parameter left out before later calls leave it out from the start."""

_EFFORT = "reasoning_effort"
_NEXT_EFFORT = {"none": "minimal", "minimal": "low"}
# Servers often refuse these without naming them.
_VAGUELY_REFUSED = ("response_format", _EFFORT, "reasoning", "thinking", "chat_template_kwargs")
_RESERVED = {
    **dict.fromkeys(("model", "messages", "stream", "n"), "Remove that field."),
    **dict.fromkeys(CAPS, "Use the `max_tokens` setting, which the budget takes into account."),
}

log = logging.getLogger(__name__)


class Parameters:
    """What the calls so far have shown about the parameters that the model `name` accepts."""

    def __init__(self, name: str, extra_body: Mapping[str, Any]) -> None:
        self.name, self.extra_body = name, _checked(extra_body)
        self.accepted: set[str] = set()
        self.refusals: Counter[str] = Counter()

    @property
    def refused(self) -> set[str]:
        """The parameters that some call had to leave out, and that no call got through with."""
        return self.refusals.keys() - self.accepted


class Draft:
    """The body of one call, revised after each refusal. Only `optional` parameters may go."""

    def __init__(self, known: Parameters, body: Body, optional: Collection[str]) -> None:
        self._known, self.body = known, dict(body)
        self._optional = [key for key in optional if key not in known.extra_body]
        self._named: list[str] = []
        self._guessed: list[str] = []
        for key, value in known.extra_body.items() if "messages" in body else ():
            merges = key == "chat_template_kwargs" and isinstance(value, dict)
            self.body[key] = body.get(key, {}) | value if merges else value
        unsupported = {label for label in known.refused if known.refusals[label] >= REFUSALS}
        for key in self._optional:
            while key in self.body and self._label(key) in unsupported:
                self._drop(key)

    def revise(self, fault: Fault) -> bool:
        """Change the body in a way that may cure the fault, and say whether there was one."""
        if fault.cause is Cause.OVERFLOW and (cap := cap_of(self.body)) > SMALLEST_CAP:
            # The prompt may fit once less room is kept for the reply.
            self.body |= {key: max(cap // 2, SMALLEST_CAP) for key in CAPS if key in self.body}
            return True
        if fault.cause is not Cause.REJECTED:
            return False
        sent = [key for key in self._optional if key in self.body]
        # Schemas differ, so that one was accepted says little about the next.
        cleared = self._known.accepted - {"response_format"}
        guesses = [k for k in _VAGUELY_REFUSED if k in sent and self._label(k) not in cleared]
        if named := named_in(fault, sent):
            self._named.append(self._drop(named))
        elif guesses:
            self._guessed.append(self._drop(guesses[0]))
        return bool(named or guesses)

    def succeed(self) -> None:
        """Record that the body was accepted. Of the guesses, only the last one cured the call."""
        known = self._known
        known.accepted.update(map(self._label, self.body))
        for label in (*self._named, *self._guessed[-1:]):
            known.refusals[label] += 1
            if known.refusals[label] == REFUSALS and label in known.refused:
                level = logging.INFO if label == "max_tokens" else logging.WARNING
                log.log(level, "%s rejects `%s`, so calls go without.", known.name, label)

    def _drop(self, key: str) -> str:
        """Take a parameter out, put in its substitute if it has one, and return its label."""
        label, value = self._label(key), self.body.pop(key)
        if key == "max_tokens":  # The newer name comes second, because some servers ignore it.
            self.body["max_completion_tokens"] = value
        elif key == _EFFORT and value in _NEXT_EFFORT:  # A model that must think can think little.
            self.body[key] = _NEXT_EFFORT[value]
        return label

    def _label(self, key: str) -> str:
        """Models differ in the efforts that they accept, so each effort is tracked separately."""
        return f"{key}={self.body[key]}" if key == _EFFORT else key


def cap_of(body: Body) -> int:
    """The most tokens that a reply may have, or 0 for a request that has no reply."""
    return int(body.get(CAPS[0]) or body.get(CAPS[1]) or 0)


def named_in(fault: Fault, keys: Collection[str]) -> str | None:
    """The first of these parameters that the server's words mention."""
    return next((word for word in re.findall(r"\w+", fault.detail.lower()) if word in keys), None)


def _checked(extra_body: Mapping[str, Any]) -> Body:
    if field := next((field for field in _RESERVED if field in extra_body), None):
        raise InputError(f"extra_body may not set `{field}`. {_RESERVED[field]}")
    try:
        return dict(json.loads(json.dumps(dict(extra_body), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"extra_body cannot be sent ({error}). Give only text, numbers, true, false, lists "
            "and tables."
        ) from None
