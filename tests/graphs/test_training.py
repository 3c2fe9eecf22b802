"""Runs that train: all five adapters, from a teacher, on whole episodes, and on another machine."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("trl")

from doors import EFFORT, quick
from lessons import game, heaps_player, scripted
from mock_endpoint import MockEndpoint, Raw, offered
from play import bank, skill
from runs import Interruption, Listener, calls, episodes

from cosplay.agents.writer_prompts import is_writers
from cosplay.evals import EvolveConfig, evolve, train
from cosplay.graphs import Run
from cosplay.llm.adapters import digest
from cosplay.llm.local.embedded import Embedded
from cosplay.llm.model import ModelError, Reply
from cosplay.skillbank import write_bank
from cosplay.skillbank.search.interfaces import Drafts
from cosplay.traces import InputError
from cosplay.traces.records import TRAINED_ROLES, Answer, Group, Lesson, Prompt, Tokens
from cosplay.traces.storage import load

PLAN = {
    "groups": 10,
    "fewest_groups": 1,
    "groups_per_step": 2,
    "rank": 2,
    "horizon": 1,
    "futures": 1,
}


@pytest.fixture(scope="module")
def config(tiny_model):
    def make(name="Heaps", training=None, **settings):
        usual = {"game": game(name), "model": f"hf:{tiny_model}", "concurrency": 1}
        return EvolveConfig.read(quick(**usual | settings, training=PLAN | (training or {})))

    return make


@pytest.fixture(scope="module")
def rooms(config, tmp_path_factory):
    """A bank in which two skills apply at once, and which can still be bettered."""
    file = tmp_path_factory.mktemp("bank") / "bank.yaml"
    low = skill("low", "size is lowest", requires=["cellar == true"])
    write_bank(bank(low, skill("middling", "size >= 3")), file)
    return lambda **settings: config("Rooms", bank=file, **settings)


@pytest.fixture(scope="module")
def five(rooms, tmp_path_factory):
    return evolve(rooms(), tmp_path_factory.mktemp("five"))


def logged(run, role, round=1):
    return load(run / f"groups/{role}-{round:03}.json.gz", list[Group])


def digests(folder):
    return {adapter.name: digest(adapter) for adapter in (folder / "adapters").iterdir()}


def test_one_round_trains_all_five_adapters(five):
    assert [a.role for a in five.rounds[1].training if a.published] == list(TRAINED_ROLES)
    assert len(set(digests(five.run).values())) == 5


def test_a_trainer_follows_a_live_run_whose_groups_pile_up_until_enough(rooms, five, tmp_path):
    class StartsTrainer(Listener):
        def started(self, run):
            self.trainer = thread.submit(train, run, follow=True)

    [once] = [a for a in five.rounds[1].training if a.role == "segment"]
    patient = rooms(rounds=2, train_elsewhere=True, training={"fewest_groups": once.used + 2})
    with ThreadPoolExecutor(1) as thread:
        rounds = evolve(patient, tmp_path, progress=(listener := StartsTrainer())).rounds[1:]
    assert listener.trainer.result().rounds == {r.round: list(r.training) for r in rounds}
    first, second = (next(a for a in r.training if a.role == "segment") for r in rounds)
    assert (first.used, first.published, second.published) == (0, False, True)
    assert first.skipped["waiting for more"] >= once.used
    assert second.seen == first.seen + len(logged(tmp_path, "segment", 2))


def test_a_round_whose_adapters_validate_worse_is_rolled_back(config, tmp_path, monkeypatch):
    usual = Embedded.complete

    async def spoiled(self, request):
        """Takes the largest heap until it has an adapter, and then the smallest."""
        if request.samples == 1 and request.choices and request.choices[0].startswith("size"):
            pick = min if request.adapter else max
            request = type(request)(request.prompt, 0, (pick(request.choices),))
        return await usual(self, request)

    monkeypatch.setattr(Embedded, "complete", spoiled)
    report = evolve(
        config(guard="off", mining={"effort": EFFORT, "agent_trials": 0}), tmp_path
    ).rounds[1]
    assert report.training[0].published
    assert (report.kept, report.adapters, Run(tmp_path).adapters) == (False, {}, {})


def test_a_failed_call_is_never_training_data(config, tmp_path, monkeypatch):
    usual = Embedded.complete

    async def flaky(self, request):
        if request.samples > 1 and request.seed % 2:
            raise ModelError("The server is busy.")
        return await usual(self, request)

    monkeypatch.setattr(Embedded, "complete", flaky)
    action = evolve(config(), tmp_path, progress=(listener := Listener())).rounds[1].training[0]
    failed = sum(not group.answers for group in logged(tmp_path, "action"))
    assert action.skipped["no reply"] == failed > 0
    assert f"The model gave no reply to {failed} of 10 action groups." in listener.warnings


def test_a_game_that_does_not_replay_is_practised_in_copies(config, tmp_path):
    assert evolve(config("Unseeded", training={"horizon": 0}), tmp_path).rounds[1].training[0].used
    for group in logged(tmp_path, "action"):
        assert max(group.answers, key=lambda a: a.reward).text == max(a.text for a in group.answers)


def test_a_game_that_cannot_be_copied_either_is_grouped_by_whole_episodes(config, tmp_path):
    evolution = evolve(config("Live"), tmp_path, progress=(listener := Listener()))
    assert evolution.rounds[1].training[0].published
    assert "neither copied nor replayed" in listener.warnings[0]
    takes = episodes(tmp_path, "001-take-*")
    source = {c.tokens: e for e in takes for step in e.steps for c in step.choice.calls}
    assert len({episode.seed for episode in takes}) * 4 == len(takes)
    assert all(a.tokens in source for group in logged(tmp_path, "action") for a in group.answers)
    assert not any(call.tokens for call in calls(tmp_path, "001-play"))


def test_takes_of_one_seed_differ_and_each_call_earns_its_episodes_score(config, tmp_path):
    evolve(config(training={"whole_episodes": True, "groups": 5}), tmp_path)
    takes = episodes(tmp_path, "001-take-*")
    for seed, group in zip(
        sorted({e.seed for e in takes}), logged(tmp_path, "action"), strict=True
    ):
        scores, rewards = (
            [e.score for e in takes if e.seed == seed],
            [a.reward for a in group.answers],
        )
        assert [r * max(scores) for r in rewards] == pytest.approx(
            [s * max(rewards) for s in scores]
        )
    assert len({(episode.seed, episode.score) for episode in takes}) > 5


def test_the_follower_builds_a_bank_and_then_teaches_it(config, tmp_path):
    """Nine seeds in a row always have one that is held out."""
    evolution = evolve(config(teacher="follower", teacher_episodes=9), tmp_path)
    action = evolution.rounds[1].training[0]
    assert (action.method, action.published) == ("sft", True)
    assert action.after > action.before
    assert not calls(tmp_path, "001-play")
    best = {
        max(m.facts["size"] for m in s.view.moves)
        for e in episodes(tmp_path, "001-teach")
        for s in e.steps
    }
    lessons = load(tmp_path / "lessons/action-001.json.gz", list[Lesson])
    assert {lesson.reply for lesson in lessons} == {f"size +{size}" for size in best}


def test_an_endpoint_teaches_its_reasoning_but_never_a_failed_or_unreadable_reply(config, tmp_path):
    usual = scripted(heaps_player(flair=1), verdict="size is highest (")

    def teacher(body):
        if "legal moves" in body["messages"][-1]["content"] and body["seed"] % 9 == 0:
            return Raw({"error": "Flagged"}, 400) if body["seed"] % 63 == 0 else "Hmm."
        number = usual(body).removeprefix("ANSWER: ")
        return (
            json.dumps({"reasoning": "Bigger pays.", "answer": number}) if offered(body) else number
        )

    small = {"style": "full", "max_tokens": 2, "teacher_episodes": 10, "validation_episodes": 2}
    with MockEndpoint(teacher) as server:
        settings = config(teacher=f"sage@{server.url}", training={"max_lessons": 12}, **small)
        evolution = evolve(settings, tmp_path)
    assert {a.role for a in evolution.rounds[1].training if a.published} >= {"action", "curator"}
    assert {u.model for u in evolution.usage if u.role == "teacher"} == {"sage"}
    assert "Hmm." in {call.reply for call in calls(tmp_path, "001-teach")}
    lessons = load(tmp_path / "lessons/action-001.json.gz", list[Lesson])
    assert {lesson.reply[:-1] for lesson in lessons} == {"Bigger pays.\nANSWER: "}


class Impatient(Listener):
    def stage(self, title, total=None):
        if "waiting for `cosplay train" in title:
            raise Interruption


def test_another_machine_trains_from_the_logs_alone(rooms, five, tiny_model, tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    with pytest.raises(Interruption):
        evolve(rooms(train_elsewhere=True), here, progress=Impatient())
    shutil.copytree(
        here, there, ignore=shutil.ignore_patterns("episodes", "banks", "qdrant", "*.sqlite")
    )
    weights = shutil.copytree(tiny_model, tmp_path / "weights")
    assert train(there, weights=str(weights)).rounds == {1: list(five.rounds[1].training)}
    assert not train(there).rounds
    assert str(tmp_path) not in (here / "rounds/001/orders.json").read_text()

    shutil.copytree(there, here, dirs_exist_ok=True)
    assert evolve(rooms(train_elsewhere=True), here).rounds == five.rounds
    assert digests(here) == digests(five.run)


def test_a_finished_run_is_trained_again_and_left_alone(five, tmp_path):
    before = digests(five.run)
    faster = train(five.run, out=tmp_path / "faster", settings={"learning_rate": 1e-2})
    assert digests(five.run) == before
    assert digests(faster.run).keys() == before.keys()
    assert set(digests(faster.run).values()).isdisjoint(before.values())
    with pytest.raises(InputError, match="holds other files"):
        train(five.run, out=five.run)
    with pytest.raises(InputError, match="Did you mean 'learning_rate'"):
        train(five.run, settings={"learning_rat": 1})


def test_following_fades_and_a_trained_model_plays_unguarded(config, tmp_path):
    write_bank(bank(skill("big", "size is highest")), file := tmp_path / "bank.yaml")
    training = {"following_reward": 1000, "following_fade": 0.1, "horizon": 0}
    settings = {"bank": file, "arm": "frozen-bank", "guard": "on", "rounds": 2}
    evolve(config(training=training, **settings), run := tmp_path / "run")
    for round, following in ((1, 1000), (2, 100)):
        groups = load(run / f"groups/action-00{round}.json.gz", list[Group])
        best = max(answer.reward for group in groups for answer in group.answers)
        assert following <= best < following + 20
    deciders = [
        {step.choice.by for episode in episodes(run, batch) for step in episode.steps}
        for batch in ("001-play", "002-play")
    ]
    assert "guard" in deciders[0] and "guard" not in deciders[1]


def test_a_draft_that_no_trial_measured_is_not_ranked():
    answers = tuple(Answer(text, Tokens((1,), (2,)), 0.0) for text in ("untried", "useless"))
    drafts = Drafts(Group("contract", Prompt("", ""), answers, None, False), [["an-id"], None])
    assert [answer.text for answer in drafts.rewarded([]).answers] == ["useless"]


def test_the_writers_drafts_are_rewarded_by_what_they_gain(config, tmp_path, monkeypatch):
    def written(move):
        return json.dumps([{"name": "pick", "plan": [{"move": [move]}]}])

    drafts = [written("size is highest"), written("size is lowest"), "No idea.", "[]"]
    complete = Embedded.complete

    async def writing(self, request):
        if not is_writers(request.prompt):
            return await complete(self, request)
        texts = drafts if request.samples > 1 else ["[]"]
        return [Reply(text, tokens=Tokens((5, 6), (7, n))) for n, text in enumerate(texts)]

    monkeypatch.setattr(Embedded, "complete", writing)
    roles = {"contract": {"style": "full"}}
    evolution = evolve(config(roles=roles, training={"drafts": 3}, seed=1), tmp_path)
    groups = [group for group in logged(tmp_path, "contract") if is_writers(group.prompt)]
    assert len(groups) == 3
    good, bad, *useless = (answer.reward for answer in groups[0].answers)
    assert good > 0 > bad > max(useless)
    assert next(a for a in evolution.rounds[1].training if a.role == "contract").published
