"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

GAME = "2048, tetris, candy-crush, mario, avalon, diplomacy, a plug-in, or FILE.py:FACTORY."


def _choice(help: str) -> Any:
    return Option(help=help, case_sensitive=False)


Model = Annotated[
    str | None,
    Option(
        help="hf:NAME (SmolLM2-135M by default), vllm:NAME, PROVIDER:NAME, a name at --base-url, "
        "or none."
    ),
]
BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible endpoint, or replicas: URL,URL.")
]
Roles = Annotated[
    list[str] | None,
    Option("--role", metavar="ROLE=MODEL[@URL]", help="A model of its own for one role."),
]
Seats = Annotated[
    list[str] | None,
    Option("--seat", metavar="SEAT=MODEL[@URL]", help="The opponent in one seat."),
]
Prices = Annotated[
    list[str] | None,
    Option(
        "--price",
        metavar="MODEL=IN,OUT[,CACHED[,WRITE]]",
        help="For a million tokens of each kind.",
    ),
]
BudgetTokens = Annotated[
    str | None,
    Option(metavar="N|none", help="The most tokens to use. Default for a paid model: 5000000."),
]
BudgetCost = Annotated[
    str | None, Option(metavar="X|none", help="The most to spend. Default with a --price: 10.")
]
KeyVariable = Annotated[
    str | None, Option(metavar="NAME", help="The environment variable with the endpoint's key.")
]
MaxFailures = Annotated[
    float | None, Option(metavar="SHARE", help="The share of episodes that may fail. Default: 0.")
]
MaxPromptTokens = Annotated[int | None, Option(help="The longest prompt. Default: 8000.")]
ClipPrompts = Annotated[
    bool, Option("--clip-prompts", help="Go on when a state does not fit, and count how often.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Estimate tokens and cost, and call no model.")]
Guard = Annotated[
    Literal["on", "off"] | None, _choice("Allow only moves that fit the active skill.")
]
Seed = Annotated[int | None, Option(help="Decides every episode's seed. Default: 0.")]
Concurrency = Annotated[int | None, Option(help="Episodes played at once. Default: 8.")]
Executor = Annotated[
    Literal["local", "ray"] | None, _choice("Play on this machine (the default) or a Ray cluster.")
]
Config = Annotated[Path | None, Option(metavar="FILE", help="TOML settings; flags override them.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run folder. The same one resumes.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Preset = Annotated[
    Literal["standard", "small", "model-free", "paper"] | None,
    _choice("Default: to suit the model."),
]
Style = Annotated[Literal["brief", "full"] | None, _choice("The style of prompts.")]
Facts = Annotated[Literal["paper", "full"] | None, _choice("How much a move's facts tell.")]
Opponent = Annotated[
    str | None, Option(help="In the other seats: greedy, random, first, self, or MODEL[@URL].")
]
Options = Annotated[
    list[str] | None, Option("--option", metavar="KEY=VALUE", help="An option of the game.")
]
Embedder = Annotated[
    str | None, Option(help="A fastembed model, lexical (no download), or PROVIDER:NAME.")
]
EmbedderUrl = Annotated[str | None, Option(metavar="URL", help="The embedder's endpoint.")]
EmbedderKeyVariable = Annotated[
    str | None, Option(metavar="NAME", help="The environment variable with the embedder's key.")
]
Writer = Annotated[
    str | None, Option(metavar="MODEL[@URL]", help="A model that writes skills, whoever plays.")
]
Teacher = Annotated[
    str | None, Option(metavar="MODEL[@URL]", help="A model, or follower, to imitate first.")
]


def only_in(config: Any, other: Any) -> set[str]:
    """The settings that a command passes over, so that one file can serve them all."""
    return {"games", "suite", "suites", *config.model_fields.keys() - other.model_fields.keys()}
