"""Each of the five adapters, from its real questions and rewards to its weights."""

import asyncio
import re
from dataclasses import replace
from random import Random

import pytest

pytest.importorskip("trl")

from lessons import game
from peft import PeftModel
from play import bank, followed, skill

from cosplay.agents.bank_prompts import BankContext
from cosplay.agents.sampler import Sampler
from cosplay.llm.adapters import digest
from cosplay.llm.loading import load_embedded
from cosplay.llm.local.weights import load_weights
from cosplay.skillbank import edits
from cosplay.skillbank.conditions import parse
from cosplay.skillbank.evidence import segments
from cosplay.skillbank.evidence.contracts import Instances
from cosplay.skillbank.search.interfaces import Screened
from cosplay.traces.records import TRAINED_ROLES, Group
from cosplay.traces.seeds import is_held_out
from cosplay.traces.storage import save
from cosplay.training import trainer
from cosplay.training.data import bank_questions, decision_points
from cosplay.training.data.groups import Scoring, action_group, selection_group
from cosplay.training.plan import Training, TrainingJob
from cosplay.training.scoring import likelihoods

HEAPS = game("Heaps")
BANK = bank(skill("small", "size is lowest"), skill("big", "size is highest"))
TELLING = {"gold rises", "gold changes", "misses does not rise", "misses does not change"}
"""In this game, each holds just when the largest heap is taken."""
PLAN = Training(learning_rate=5e-3, rank=4, fewest_groups=1, epochs=4)
BARELY = Training(learning_rate=1e-4, rank=4, fewest_groups=1)


@pytest.fixture(scope="module")
def model(tiny_model):
    return load_embedded(str(tiny_model))


@pytest.fixture(scope="module")
def groups(model):
    """For each role, a group at one real question."""
    episodes = followed(HEAPS, bank(BANK["big"]), 30)
    stretches = segments.decode(BANK, {"play": episodes})
    sampler, brief = (
        Sampler(model, "brief"),
        BankContext("brief", "heaps", "", BANK, 999),
    )
    point, scoring = (
        decision_points.DecisionPoint(episodes[0], 1, False),
        Scoring(BANK, "random", 1, 0, 0, 1),
    )
    screened = [
        Screened(edits.cover(bank(), (), (parse(f"size is {end}"),), 1), gain, True, False, 8)
        for end, gain in (("lowest", -3), ("highest", 5))
    ]
    big = [s for s in stretches if s.skill == "big" and len(s.scores) == 3]
    contracts = bank_questions.contract(
        brief, Instances.of(bank(BANK["big"]), BANK["big"], stretches), Random(0)
    )
    asked = [
        next(bank_questions.labelling(brief, big, Random(0))),
        next(
            q
            for q in contracts
            if len(set(q.rewards)) > 1 and any(effects(o) <= TELLING for o in q.question.options)
        ),
        next(bank_questions.curation(brief, screened, Random(0))),
    ]

    async def sample():
        return [
            await action_group(sampler, point, scoring, 4, 0),
            await selection_group(sampler, point, scoring, 4, 0),
            *[await scored.group(sampler, 4, 0) for scored in asked],
        ]

    return {group.role: replace(group, held_out=False) for group in asyncio.run(sample())}


def effects(option):
    return set(option.split(", ")[1:])


def best(group):
    return max(group.answers, key=lambda answer: answer.reward)


def job(base, group, start, out, plan=PLAN):
    """A job that writes under `out`. `start` is version 1 of an adapter that another job made."""
    version = 1 if start else None
    made = TrainingJob(group.role, "grpo", str(base), (2 if start else 1,), version, plan, 0)
    made = made.located(start.parents[1] if start else out, out)
    save(made.logs[0], [replace(group, adapter=start and start.name)], list[Group])
    return made


def trained(*arguments):
    one = job(*arguments)
    assert trainer.train_here([one], lambda units: None)[0].published
    return one.out


@pytest.fixture(scope="module")
def first_versions(tiny_model, groups, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapters")
    return {
        role: trained(tiny_model, groups[role], None, folder / role, BARELY)
        for role in TRAINED_ROLES
    }


def test_the_rewards_favour_the_right_answers(groups):
    sizes = [answer.text for answer in groups["action"].answers]
    assert best(groups["action"]).text == max(sizes)
    assert best(groups["selection"]).text == "big"
    assert best(groups["segment"]).text.startswith("big:")
    assert effects(best(groups["contract"]).text) <= TELLING
    assert "size is highest" in best(groups["curator"]).text


@pytest.mark.parametrize("role", TRAINED_ROLES)
def test_its_rewarded_answer_gains_and_the_other_four_do_not_change(
    tiny_model, groups, first_versions, tmp_path, role
):
    def leads(adapters):
        """By how much each adapter prefers its best answer to its worst, among the legal."""

        def lead(group, adapter):
            worst = min(group.answers, key=lambda answer: answer.reward)
            adapted = PeftModel.from_pretrained(load_weights(str(tiny_model))[0], adapter)
            [(good, bad)] = likelihoods(adapted, [replace(group, answers=(best(group), worst))])
            return float(good - bad)

        return {name: lead(groups[name], adapter) for name, adapter in adapters.items()}

    before, digests = leads(first_versions), list(map(digest, first_versions.values()))
    new = trained(tiny_model, groups[role], first_versions[role], tmp_path / role)
    after = leads(first_versions | {role: new})
    assert after.pop(role) > before.pop(role) + 0.1
    assert after == pytest.approx(before, abs=1e-4)
    assert list(map(digest, first_versions.values())) == digests


def test_adapters_trained_together_are_as_they_would_be_alone(
    tiny_model, groups, first_versions, tmp_path
):
    jobs = [job(tiny_model, groups[role], None, tmp_path / role, BARELY) for role in TRAINED_ROLES]
    trainer.train_here(jobs[::-1], lambda units: None)
    assert [digest(each.out) for each in jobs] == list(map(digest, first_versions.values()))


def test_a_brief_question_shows_what_its_answer_depends_on(groups):
    _, *moves, _ = groups["segment"].prompt.user.splitlines()
    assert moves and all(re.fullmatch(r"size \d+", move) for move in moves)
    by_evidence = sorted(groups["contract"].answers, key=lambda answer: answer.text)
    assert effects(by_evidence[-1].text) <= TELLING


def test_a_contract_that_always_holds_earns_less_than_one_that_tells():
    stretches = segments.decode(BANK, {"play": followed(HEAPS, bank(BANK["big"]), 30)})
    merit = Instances.of(bank(BANK["big"]), BANK["big"], stretches).held_out.merit
    telling, vacuous = parse("gold rises"), parse("gold does not fall")
    assert merit((telling,)) > merit((telling, vacuous)) > merit((vacuous,)) + 1


def test_no_contract_is_offered_without_play_that_strayed_from_the_plan():
    stretches = segments.decode(BANK, {"play": followed(HEAPS, bank(BANK["big"]), 30)})
    instances = Instances.of(bank(BANK["big"]), BANK["big"], stretches)
    assert instances.plausible()
    assert not replace(instances, held_out=replace(instances.held_out, strayed=[])).plausible()


def test_one_skill_gives_many_contract_questions_and_an_episode_serves_one_side_only():
    stretches = segments.decode(BANK, {"play": followed(HEAPS, bank(BANK["big"]), 90)})
    context = BankContext("brief", "heaps", "", BANK, 999)

    def asked(sides):
        own = [s for s in stretches if is_held_out(s.seed, bank_questions.ONE_HELD_OUT_IN) in sides]
        instances = Instances.of(bank(BANK["big"]), BANK["big"], own)
        return list(bank_questions.contract(context, instances, Random(0), 16))

    questions = asked({False, True})
    assert (len(questions), len({tuple(each.question.options) for each in questions})) == (12, 11)
    assert sum(each.held_out for each in questions) == 4
    for side in (False, True):
        assert {each.held_out for each in asked({side})} == {side}
