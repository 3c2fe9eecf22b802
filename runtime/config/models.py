"""How a config names the model that plays a role or a seat, and where that model is served."""

import re
from typing import Annotated, TypeAlias, TypeVar, get_args

from langchain_core.language_models import BaseChatModel
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from ...agents.baselines.rules import Baseline
from ...agents.wording import Style
from ...llm.api.providers import PROVIDERS
from ...llm.api.urls import checked_urls
from ...llm.langchain_model import name_of
from ...llm.loading import Source
from ...llm.names import EMBEDDED, NO_MODEL, VLLM
from ...traces.errors import InputError
from ...traces.text import folded

_AT_URL = re.compile(r"(.*?)@(https?://.*)")
RULES = ("follower", "self", *get_args(Baseline))
"""The players that can be named where a model can."""


def _model(value: object) -> str | BaseChatModel:
    if isinstance(value, BaseChatModel):
        return value
    if not isinstance(value, str) or not value.strip():
        raise InputError("That is no model. Give a model's name, or a LangChain chat model.")
    if _AT_URL.fullmatch(value):
        raise InputError("The model's name holds a URL. Give that with --base-url.")
    prefix, colon, rest = value.strip().partition(":")
    ours = (EMBEDDED, VLLM, *PROVIDERS) if colon else (NO_MODEL, *RULES)
    return f"{prefix.lower() if prefix.lower() in ours else prefix}{colon}{rest}"


def _word(value: object) -> object:
    return folded(value) if isinstance(value, str) else value


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z][A-Z0-9_]*", name):  # It is not repeated, in case it is the key.
        raise InputError("Name the environment variable that holds the key, such as MY_API_KEY.")
    return name


T = TypeVar("T")
Word: TypeAlias = Annotated[T, BeforeValidator(_word)]
"""One of a fixed list of words, in any letter case."""
ModelName: TypeAlias = Annotated[
    str | BaseChatModel, PlainValidator(_model), PlainSerializer(name_of, return_type=str)
]
Urls: TypeAlias = Annotated[str, AfterValidator(checked_urls)]
Variable: TypeAlias = Annotated[str, AfterValidator(_variable)]


class Strict(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True
    )


class Part(Strict):
    """What a role or seat has of its own. A model, or `MODEL@URL`, is short for one."""

    model: ModelName | None = None
    base_url: Urls | None = None
    key_variable: Variable | None = None
    style: Word[Style | None] = None
    max_tokens: int | None = Field(None, ge=1)
    max_prompt_tokens: int | None = Field(None, ge=100)
    thinking: bool | None = None
    extra_body: dict[str, JsonValue] = {}

    @property
    def name(self) -> str:
        return name_of(self.model) if self.model else ""

    @property
    def is_rule(self) -> bool:
        """Whether a built-in rule plays. With a URL, `first` is a model of that name."""
        return self.model in RULES and not self.base_url

    @property
    def source(self) -> Source:
        assert self.model
        return Source(self.model, self.base_url, self.key_variable, self.extra_body)

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: object) -> object:
        if isinstance(value, str) and (found := _AT_URL.fullmatch(value)):
            return {"model": found[1] or None, "base_url": found[2]}
        return {"model": value} if isinstance(value, str | BaseChatModel) else value


WRITER: dict[str, JsonValue] = {"style": "full", "max_tokens": 8192, "max_prompt_tokens": 36_000}
"""A writer reads whole episodes and writes several skills, so it needs more room than a player."""


def as_writer(part: Part) -> Part:
    """Give a part the writer's defaults, in place of any settings that it leaves open."""
    return part.model_copy(update={k: v for k, v in WRITER.items() if getattr(part, k) is None})
