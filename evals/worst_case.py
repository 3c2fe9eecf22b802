"""The groups and lessons that would take the trainer the most memory under a run's settings."""

from bisect import bisect
from collections.abc import Callable
from math import ceil
from random import Random

from ..envs.table import first_table
from ..llm.api.probes import QUESTION
from ..llm.local.template import Template
from ..llm.names import VLLM, prefix_of
from ..runtime.config.resolving import parts_of
from ..runtime.config.settings import EvolveConfig
from ..traces.records import Answer, Group, Lesson, Prompt, Role, Tokens
from ..training.plan import PASS_TOKENS

BRIEF_REPLY = 128


def worst_groups(settings: EvolveConfig, role: Role, template: Template) -> list[Group]:
    """Enough groups to fill a pass on each GPU, whose replies share nothing but their prompt.

    A game that cannot be copied may need groups of whole episodes, which share not even that.
    """
    plan, rng = settings.training, Random(0)
    prompt, reply = _longest(settings, role, template, teacher_cap=None)
    apart = plan.whole_episodes or not first_table(settings.spec).can_be_copied()
    vocabulary = sorted(set(template.prompt(QUESTION, thinking=False)))

    def tokens(number: int, length: int) -> tuple[int, ...]:
        return (vocabulary[number % len(vocabulary)], *rng.choices(vocabulary, k=length - 1))

    def group(number: int) -> Group:
        shared, answers = tokens(number, prompt), list[Answer]()
        for rank in range(plan.group_size):
            asked = tokens(number * plan.group_size + rank, prompt) if apart else shared
            answers.append(Answer("", Tokens(asked, tokens(rank, reply)), rank))
        # Distinct answers would be trained only up to the token that sets them apart.
        return Group(role, QUESTION, tuple(answers), None, held_out=False, distinct=False)

    length = (plan.group_size if apart else 1) * prompt + plan.group_size * reply
    return list(map(group, range(_filling(settings, plan.groups_per_step, PASS_TOKENS // length))))


def worst_lessons(settings: EvolveConfig, role: Role, template: Template) -> list[Lesson]:
    """Enough lessons to fill a pass on each GPU, as long as the student or its teacher allows."""
    teacher = parts_of(settings).get("teacher")
    prompt, reply = _longest(settings, role, template, teacher.max_tokens if teacher else None)
    asked = _text(prompt, lambda text: len(template.prompt(Prompt("", text), thinking=False)))
    said = _text(reply, lambda text: len(template.exchange(QUESTION, text, thinking=False).reply))
    per_pass = ceil(PASS_TOKENS / 2 / (prompt + reply))
    count = _filling(settings, settings.training.sft_batch, per_pass)
    return [Lesson(role, Prompt("", asked), said, held_out=False)] * count


def _longest(
    settings: EvolveConfig, role: Role, template: Template, teacher_cap: int | None
) -> tuple[int, int]:
    """The tokens in the longest prompt and reply. If both do not fit, the prompt gives way."""
    from ..llm.local.weights import read_config

    own, base = settings.part(role), settings.bases[role]
    context = read_config(base).max_position_embeddings
    # `context_tokens` limits only a server that we start, and a teacher's reply is not from there.
    if prefix_of(own.model) == VLLM and not own.base_url and not teacher_cap:
        context = settings.vllm.context_tokens or context
    parts = [settings.part(each) for each in settings.bases if settings.bases[each] == base]
    reply = max(
        BRIEF_REPLY if p.style == "brief" else teacher_cap or p.max_tokens or 1 for p in parts
    )
    reply = max(min(reply, context - len(template.prompt(Prompt("", "7"), thinking=False))), 1)
    return min(settings.max_prompt_tokens, context - reply), reply


def _filling(settings: EvolveConfig, batch: int, per_pass: int) -> int:
    """The whole batch if examples can share a pass, and otherwise one example for each GPU."""
    return batch if per_pass > 1 else min(batch, len(settings.training.gpus))


def _text(tokens: int, measure: Callable[[str], int]) -> str:
    """The longest run of digits that measures at most so many tokens. No token holds over four."""
    return "7" * (bisect(range(4 * tokens), tokens, key=lambda digits: measure("7" * digits)) - 1)
