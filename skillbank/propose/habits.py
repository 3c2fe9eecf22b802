"""Proposes skills from conversations: the tool or the argument that went with success, and when.

A point of choice is an argument that takes a few values, or the tool that follows another. For
each, the conversations are split by a fact or a word, and each part gets the choice that did best
in it. A choice that a part never tried counts as average, so where all else failed it is proposed.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from ...traces.records import TEXT, Episode, Fact, View
from .. import edits
from ..conditions import Comparison, reads_back, tests_in
from ..edits import Candidate, Edit
from ..evidence.credit import Floats, luck
from ..evidence.vocabulary import state_conditions
from ..naming import call_summary
from ..skill import Bank, Skill

MOST_VALUES, MOST_TOOLS, LONGEST_VALUE = 6, 16, 40
MOST_WORDS, FEWEST_TASKS, MOST_RULES = 200, 3, 6
CAUTION, CAUTION_PER_LUCK = 0.2, 0.1
"""The standard errors that are taken off an estimate, and more for each that luck could add."""
TOKEN = 1e-4
"""The least gain that counts."""
SUPPORT = 2.0
"""Following a candidate must go with the score by so many standard errors."""


@dataclass(frozen=True, slots=True)
class _Choice:
    view: View
    value: Fact
    episode: Episode


@dataclass(frozen=True, slots=True)
class _Rule:
    """`rows` marks the choices that it is the first rule for."""

    requires: tuple[Comparison, ...]
    move: Comparison
    rows: Floats


def propose(bank: Bank, episodes: Sequence[Episode], failed: Sequence[Skill]) -> list[Candidate]:
    """For each point of choice, all of its rules as one change, and then the best rule alone.

    Few tasks can show the worth of several rules together, where they cannot for each apart. A
    guess that is among the skills which have `failed` a trial is not made again.
    """
    found: list[Candidate] = []
    for (tool, fact), choices in _points(episodes).items():
        context = (Comparison("last_tool", "==", tool),) if fact == "tool" else ()
        rules = list(_rules(fact, choices, failed))
        scores = np.array([choice.episode.score or 0 for choice in choices])
        new = [rule for rule in rules if not _is_advised(rule, bank, choices)]
        if new and (support := _support(rules, choices, scores)) >= SUPPORT:
            sets = [new, new[:1]] if len(new) > 1 and new[0].requires else [new]
            found += [_candidate(bank, context, own, choices, support) for own in sets]
    return sorted(found, key=lambda candidate: -candidate.support)


def subject(skill: Skill) -> frozenset[str]:
    """The facts of a call that a skill chooses. Mined skills on one subject exclude each other."""
    return frozenset(test.fact for test in tests_in(skill.plan[0].move))


def _points(episodes: Sequence[Episode]) -> dict[tuple[Fact, str], list[_Choice]]:
    """Each conversation's first choice at each point. An argument of many values is only data."""
    points: dict[tuple[Fact, str], list[_Choice]] = {}
    for episode in episodes:
        firsts: dict[tuple[Fact, str], _Choice] = {}
        for view in (step.view for step in episode.steps):
            for fact, value in (call := view.moves[0].facts).items():
                if fact == "tool" or fact.startswith("arg."):
                    tool = view.facts["last_tool"] if fact == "tool" else call["tool"]
                    firsts.setdefault((tool, fact), _Choice(view, value, episode))
        for point, choice in firsts.items():
            points.setdefault(point, []).append(choice)

    def is_a_choice(fact: str, choices: Sequence[_Choice]) -> bool:
        values, tasks = {c.value for c in choices}, {c.episode.task for c in choices}
        most = MOST_TOOLS if fact == "tool" else min(MOST_VALUES, len(tasks) / 2)
        return 1 < len(values) <= most and all(
            (fact == "tool" or len(str(value)) < LONGEST_VALUE)
            and reads_back(Comparison(fact, "==", value))
            for value in values
        )

    return {point: choices for point, choices in points.items() if is_a_choice(point[1], choices)}


def _rules(fact: str, choices: Sequence[_Choice], failed: Sequence[Skill]) -> Iterator[_Rule]:
    """Take the test whose two sides gain most, make a rule of one, and go on with the other."""
    tests, table = _tests(choices)
    values = list(dict.fromkeys(choice.value for choice in choices))
    picked = np.array([[choice.value == value for value in values] for choice in choices], float)
    scores = np.array([choice.episode.score or 0 for choice in choices])
    doubt = scores.std() * (CAUTION + CAUTION_PER_LUCK * luck(len(tests)))

    advised = [
        {move for s in failed if s.applies(choice.view.known) for move in s.plan[0].move}
        for choice in choices
    ]
    fresh = np.array([[Comparison(fact, "==", v) not in own for v in values] for own in advised])

    def gains(parts: Floats) -> Floats:
        """By part and value, what the part's total score would gain with that value throughout."""
        tried = parts.T @ picked + 1
        expected = (parts.T @ (picked * scores[:, None]) + scores.mean()) / tried
        has_worked = parts.T @ (picked * (scores - scores.min())[:, None]) > 0
        expected = np.where(has_worked | (parts.T @ fresh > 0), expected, scores.min())
        has_a_stake = has_worked.any(axis=1, keepdims=True)  # Otherwise no choice can do worse.
        expected -= doubt / np.sqrt(tried) * has_a_stake
        total: Floats = parts.sum(axis=0)[:, None] * expected - (parts.T @ scores)[:, None]
        # A part that went well may have done so by luck, so what worked there is still advised.
        return np.where(has_worked & (expected > scores.mean()), total.clip(min=TOKEN), total)

    left = np.ones(len(choices))
    # Among equal guesses, take the value that did best overall.
    liking = TOKEN / 100 * gains(left[:, None])[0].argsort().argsort()
    for number in range(MOST_RULES):
        inside = table * left[:, None]
        own, rest = gains(inside) + liking, gains(left[:, None] - inside) + liking
        worth = (own.max(axis=1) + rest.max(axis=1).clip(min=0)) * (own.max(axis=1) >= TOKEN)
        best = int(worth.round(9).argmax()) if worth.any() else None
        # Where both sides of the first split agree, or no test is left, a rule needs no trigger.
        if best is None or (not number and own[best].argmax() == rest[best].argmax()):
            if (plain := gains(left[:, None])[0]).max() >= TOKEN:
                yield _Rule((), Comparison(fact, "==", values[plain.argmax()]), left)
            return
        move = Comparison(fact, "==", values[own[best].argmax()])
        yield _Rule((tests[best],), move, inside[:, best])
        left = left - inside[:, best]


def _tests(choices: Sequence[_Choice]) -> tuple[list[Comparison], Floats]:
    """Tests of the facts, and then of the words of several tasks, with where each holds."""
    texts = {(choice.episode.task, choice.view.text.casefold()) for choice in choices}
    said = {(task, word) for task, text in texts for word in re.findall(r"[^\W\d_]{4,}", text)}
    counts = Counter(word for _, word in sorted(said))
    words = [word for word, tasks in counts.most_common(MOST_WORDS) if tasks >= FEWEST_TASKS]
    on_facts = state_conditions((choice.view.facts for choice in choices), cuts=5)
    on_facts.sort(key=lambda test: test.operator != "==")
    on_words = (Comparison(TEXT, "contains", word) for word in sorted(words, key=len, reverse=True))
    states, distinct = [choice.view.known for choice in choices], dict[bytes, Comparison]()
    for test in (*on_facts, *filter(reads_back, on_words)):
        if 0 < sum(holds := bytes(map(test.holds, states))) < len(states):
            distinct.setdefault(holds, test)
    table = np.array([[*holds] for holds in distinct], float).reshape(-1, len(states)).T
    return list(distinct.values()), table


def _support(rules: Sequence[_Rule], choices: Sequence[_Choice], scores: Floats) -> float:
    """The correlation of following the rules with the score, in standard errors."""
    rows: list[int] = np.flatnonzero(sum(rule.rows for rule in rules)).tolist()
    follows = np.array(
        [any(r.rows[n] and r.move.value == choices[n].value for r in rules) for n in rows],
        np.float64,
    )
    if not (follows.std() and scores[rows].std()):
        return 0.0
    return float(np.corrcoef(follows, scores[rows])[0, 1] * np.sqrt(len(rows)))


def _adviser(bank: Bank, fact: str, view: View) -> Skill | None:
    return next((s for s in bank.applicable(view.known) if subject(s) == {fact}), None)


def _is_advised(rule: _Rule, bank: Bank, choices: Sequence[_Choice]) -> bool:
    advisers = (_adviser(bank, rule.move.fact, c.view) for c in compress(choices, rule.rows))
    return all(skill and rule.move in skill.plan[0].move for skill in advisers)


def _candidate(
    bank: Bank,
    context: Sequence[Comparison],
    rules: Sequence[_Rule],
    choices: Sequence[_Choice],
    support: float,
) -> Candidate:
    """The rules as new skills. Mined skills that they would always overrule are retired."""
    taken, fact = sum(rule.rows for rule in rules) + np.zeros(len(choices)), rules[0].move.fact
    advisers = [_adviser(bank, fact, choice.view) for choice in choices]
    made = [
        Edit("retire", skill)
        for skill in bank.skills
        if skill.mined and skill in advisers
        if all(taken[n] for n, adviser in enumerate(advisers) if adviser is skill)
    ]
    top = next((skill.name for skill in Candidate.of(bank, *made).bank.skills), None)
    for rule in rules:
        named = bank.with_skills([*bank.skills, *(e.skill for e in made if e.kind != "retire")])
        [edit] = edits.cover(named, [*context, *rule.requires], [rule.move], 0).edits
        plan = (edit.skill.plan[0].model_copy(update={"repeat": 1}),)
        summary = call_summary(edit.skill.requires, rule.move)
        skill = edit.skill.model_copy(update={"summary": summary, "plan": plan})
        made.append(replace(edit, skill=skill, above=top if rule.requires else None))
    # A ruling is named for a candidate's first edit.
    return Candidate.of(bank, *sorted(made, key=lambda e: e.kind == "retire"), support=support)
