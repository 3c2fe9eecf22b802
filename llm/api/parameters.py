"""Fits a request's parameters to what its server takes.

Every request has a cap on its reply, and every field of the user's `extra_body`. A refusal changes
only its own call, until several calls have agreed that a parameter is to blame.
"""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

from ...traces.errors import InputError
from .responses import Cause, Fault

Body: TypeAlias = dict[str, Any]
Compose: TypeAlias = Callable[[Collection[str]], Body]
"""Makes a body, given the parameters that will be left out of it."""

CAPS = ("max_tokens", "max_completion_tokens")
SMALLEST_CAP = 16
REFUSALS = 3
"""How many calls must need a parameter left out before later calls leave it out from the start."""

_EFFORT = "reasoning_effort"
_LEAST_EFFORTS = ("none", "minimal", "low")
# Servers refuse these in many words, and often without naming them.
_VAGUELY_REFUSED = ("response_format", _EFFORT, "reasoning", "thinking", "chat_template_kwargs")
_RESERVED = {
    **dict.fromkeys(("model", "messages", "stream", "n"), "Remove that field."),
    **dict.fromkeys(CAPS, "Use the `max_tokens` setting, which the budget takes into account."),
}

log = logging.getLogger(__name__)


class Parameters:
    """What the calls so far have shown about the parameters that the model `name` takes."""

    def __init__(self, name: str, extra_body: Mapping[str, Any]) -> None:
        self.name, self.extra_body = name, _checked(extra_body)
        self.accepted: set[str] = set()
        self._refusals: Counter[str] = Counter()

    @property
    def refused(self) -> set[str]:
        """The parameters that some call had to leave out, and that no call got through with."""
        return self._refusals.keys() - self.accepted

    @property
    def unsupported(self) -> set[str]:
        return {label for label in self.refused if self._refusals[label] >= REFUSALS}

    def learn(self, body: Body, blamed: Collection[str]) -> None:
        """Note a call that succeeded with this body, once the blamed parameters were left out."""
        self.accepted.update(_label(key, body) for key in body)
        if not blamed:
            return
        known = self.unsupported
        self._refusals.update(blamed)
        if new := sorted(self.unsupported - known):
            level = logging.INFO if new == ["max_tokens"] else logging.WARNING
            log.log(level, "%s rejects `%s`, so calls go without.", self.name, "`, `".join(new))


class Draft:
    """The body of one call, revised after each refusal. Only `optional` parameters may go."""

    def __init__(self, known: Parameters, compose: Compose, optional: Collection[str]) -> None:
        self._known, self._compose = known, compose
        self._optional = [key for key in optional if key not in known.extra_body]
        self._without = known.unsupported
        self._named: set[str] = set()
        self._guessed: list[str] = []
        self._cap: int | None = None
        self.body = self._fitted()

    def revise(self, fault: Fault) -> bool:
        """Change the body in a way that may cure the fault, and say whether there was one."""
        cap = cap_of(self.body)
        if fault.cause is Cause.OVERFLOW and cap > SMALLEST_CAP:
            # The prompt may fit once less room is kept for the reply.
            self._cap = max(cap // 2, SMALLEST_CAP)
        elif fault.cause is Cause.REJECTED and (label := self._suspect(fault)):
            self._without.add(label)
        else:
            return False
        self.body = self._fitted()
        return True

    def succeed(self) -> None:
        """Only the last guess is blamed, because the call still failed after the others."""
        self._known.learn(self.body, {*self._named, *self._guessed[-1:]})

    def _suspect(self, fault: Fault) -> str | None:
        sent = [key for key in self._optional if key in self.body]
        if key := named_in(fault, sent):
            self._named.add(label := _label(key, self.body))
            return label
        for key in _VAGUELY_REFUSED:
            label = _label(key, self.body)
            # Schemas differ, so that one was accepted says little about the next.
            if key in sent and (key == "response_format" or label not in self._known.accepted):
                self._guessed.append(label)
                return label
        return None

    def _fitted(self) -> Body:
        body = self._compose(self._without)
        if "messages" not in body:
            return body
        # Some servers ignore the newer name, and so would not cap the reply if it were tried first.
        body[CAPS[CAPS[0] in self._without]] = self._cap or body[CAPS[0]]
        if body.get(_EFFORT) == "none":  # A model that must think can still think little.
            allowed = (e for e in _LEAST_EFFORTS if f"{_EFFORT}={e}" not in self._without)
            body[_EFFORT] = next(allowed, "none")
        body = {key: body[key] for key in body if _label(key, body) not in self._without}
        for key, value in self._known.extra_body.items():
            merges = key == "chat_template_kwargs" and isinstance(value, dict)
            body[key] = body.get(key, {}) | value if merges else value
        return body


def cap_of(body: Body) -> int:
    """The most tokens that a reply may have, or 0 for a request that has no reply."""
    return int(body.get(CAPS[0]) or body.get(CAPS[1]) or 0)


def named_in(fault: Fault, keys: Collection[str]) -> str | None:
    """The first of these parameters that the server's words mention."""
    return next((word for word in re.findall(r"\w+", fault.detail.lower()) if word in keys), None)


def _label(key: str, body: Body) -> str:
    """Models differ in the efforts that they take, so each effort is learnt about separately."""
    return f"{key}={body.get(key)}" if key == _EFFORT else key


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
