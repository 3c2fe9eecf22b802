"""Text worlds through play, mining, the writer, evals and training."""

import json
import re

import pytest
from errands import game
from extras import needs
from mock_endpoint import MockEndpoint
from play import bank, followed, skill
from runs import asked, calls, episodes

from cosplay.envs import from_text
from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.graphs import Run, mine
from cosplay.runtime.config.resolving import resolved
from cosplay.skillbank import Library, read_bank, write_bank
from cosplay.skillbank.propose import pruning
from cosplay.skillbank.skill import Evidence
from cosplay.traces import InputError
from cosplay.traces.records import Group
from cosplay.traces.storage import load

LIGHT = {"game": game(), "embedder": "lexical", "concurrency": 1}
FREE = LIGHT | {"model": "none", "rounds": 1, "mining": {"effort": 0.1, "confidence": 0.9}}


def typist(body):
    """Does the errand from its prompt alone, in words that no menu offers."""
    prompt = asked(body)
    thing = re.search(r"Fetch the (\w+)", prompt)
    if "ANSWER" not in prompt or not thing:
        return "explore: look around"
    if "can see the shelves" in prompt:
        return f"I can see.\n**ANSWER:** `take {thing[1]}`"
    return "ANSWER: light lamp" if "- whistle" in prompt else "ANSWER: whistle"


@pytest.mark.parametrize("suggests", [True, False])
@pytest.mark.parametrize("agent", ["cosplay", "react"])
def test_a_model_types_its_commands_and_always_sees_its_goal(tmp_path, agent, suggests):
    def reply(body):
        return typist(body).replace(
            "whistle", "light lamp" if "Action: wh" in asked(body) else "whistle"
        )

    settings = LIGHT | {"options": {"suggests": suggests}, "agent": agent, "concurrency": 4}
    with MockEndpoint(reply) as server:
        config = EvalConfig(**settings, model="typist", base_url=server.url)
        [result] = evaluate(config, out=tmp_path).results
    assert (result.episodes, result.mean, result.invalid_replies) == (7, 1, 0)
    assert {kind: each.n for kind, each in result.breakdown["kind"].items()} == {
        "food": 3,
        "other": 4,
    }
    own = episodes(tmp_path, result.batch)
    assert sorted(episode.task for episode in own) == [f"test {n}" for n in range(7)]
    first, second, _ = own[0].steps
    assert (first.move.action, first.choice.typed, first.feedback) == (
        "whistle",
        True,
        "SECRET: a waste.",
    )
    assert first.move.facts["verb"] == "whistle" and second.choice.typed is not suggests
    prompts = [asked(body) for body in server.requests if body["messages"][0]["role"] == "system"]
    playing = [prompt for prompt in prompts if "shed" in prompt or "Fetch" in prompt]
    assert all("Fetch the" in prompt and "tried_here" not in prompt for prompt in playing)
    assert not any("SECRET" in str(body) or "food" in str(body) for body in server.requests)


def test_a_test_is_no_longer_than_the_list(tmp_path):
    config = EvalConfig(**LIGHT, agent="random", episodes=50)
    [result] = evaluate(config, out=tmp_path).results
    assert result.episodes == 7 and "7 of the 7 test tasks" in " ".join(result.conditions)


@pytest.mark.parametrize("factory", ["make", "in_full_view"])
def test_a_run_tests_every_listed_task(factory):
    assert resolved(EvolveConfig(**FREE | {"game": game(factory)})).test_episodes == 7


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mined")
    config = EvolveConfig(**FREE | {"rounds": 2}, options={"log": str(folder / "log")})
    return evolve(config, folder / "run"), (folder / "log").read_text().splitlines()


def test_statistics_learn_from_the_text_alone_and_only_the_test_plays_test_tasks(mined):
    evolution, log = mined
    assert evolution.results[-1].mean == 1 > evolution.results[0].mean
    assert "goal_words" in {fact for skill in evolution.bank.skills for fact in skill.needs}
    tests = [n for n, line in enumerate(log) if line.startswith("test")]
    assert len(tests) == 2 * 7 and len(log) - tests[0] < 2 * 7 + 4
    counted = sum(report.episodes for report in evolution.rounds)
    assert tests[0] - 20 <= counted <= tests[0] + 20  # A few openings are only looked at.


def test_a_run_starts_from_what_another_put_in_a_library(mined, tmp_path):
    library = Library(tmp_path / "library", embedder="lexical")
    library.add(mined[0].bank, "errands")
    write_bank(library.bank("errands"), tmp_path / "bank.yaml")
    evolution = evolve(EvolveConfig(**FREE, bank=tmp_path / "bank.yaml", seed=1), tmp_path / "run")
    assert evolution.rounds[0].validation.mean == 1


def test_a_bank_mined_from_test_tasks_is_not_tested_on_them_under_another_seed(mined, tmp_path):
    whole = read_bank(mined[0].run / "banks/001.json")
    seen = [each.model_copy(update={"mined_on_test": ((2**31, 2**31),)}) for each in whole.skills]
    write_bank(whole.with_skills(seen), tmp_path / "bank.yaml")
    with pytest.raises(InputError, match="same tasks"):
        evaluate(
            EvalConfig(**LIGHT, agent="follower", bank=tmp_path / "bank.yaml"), out=tmp_path / "e"
        )


def test_saved_episodes_of_a_text_world_are_mined(mined):
    assert any("goal_words" in skill.needs for skill in mine(mined[0].run).bank.skills)


SENSOR = """```python
# sensor: errand
def sense(view, memory):
    thing = view["goal"].rstrip(".").split()[-1]
    right = ("light lamp", "take " + thing)
    return {"moves": [{"right": move["text"] in right} for move in view["moves"]]}
```"""
SKILL = {
    "name": "fetch",
    "requires": ['goal contains "fetch"'],
    "plan": [{"move": ["right == true"]}],
}


def test_the_writer_reads_transcripts_and_a_slow_world_sizes_its_own_run(tmp_path):
    replies = iter([f"{SENSOR}\n{json.dumps([SKILL])}", "KEEP"])
    with MockEndpoint(lambda body: next(replies, "[]")) as server:
        settings = {"writer": f"writer@{server.url}", "options": {"pause": 0.02}, "concurrency": 2}
        evolution = evolve(EvolveConfig(**FREE | settings), tmp_path)
    assert evolution.results[-1].mean == 1
    assert Run(tmp_path).settings["step_cost"] >= 16
    assert sum(report.episodes for report in evolution.rounds) < 120
    prompt = asked(server.requests[-2])
    assert re.search(r"\d> light lamp .*\nNow you can see the shelves", prompt)
    assert "feedback: SECRET: a waste." in prompt and "- kind food: mean" in prompt


def test_a_world_that_suggests_nothing_needs_a_model(tmp_path):
    with pytest.raises(InputError, match="only a model can play"):
        evolve(EvolveConfig(**FREE, options={"suggests": False}), tmp_path)


def test_a_tip_for_a_model_that_types_is_written_and_proven(tmp_path):
    tip = {
        "name": "light",
        "requires": ['text contains "dark"'],
        "plan": [{"say": "Use the lamp."}],
    }

    def reply(body):
        if body["model"] == "writer":
            return "KEEP" if "Your reply" in asked(body) else json.dumps([tip])
        told = "Use the lamp." in asked(body) and "ANSWER" in asked(body)
        return "ANSWER: light lamp" if told else typist(body).replace("light lamp", "whistle")

    with MockEndpoint(reply) as server:
        sizes = {
            "rounds": 1,
            "episodes": 2,
            "validation_episodes": 2,
            "mining": {"gate_episodes": 8},
        }
        models = {"model": "typist", "writer": "writer", "base_url": server.url}
        config = EvolveConfig(**LIGHT | sizes | models, options={"suggests": False})
        scores = {each.agent: each.mean for each in evolve(config, tmp_path).results}
    assert (scores["agent before"], scores["agent after"]) == (0, 1)


@needs("train")
@pytest.mark.parametrize("suggests", [True, False])
def test_a_model_is_trained_on_commands(tiny_model, tmp_path, suggests):
    training = {"groups": 5, "group_size": 2, "rank": 2, "horizon": 1, "futures": 1}
    sizes = {"rounds": 1, "episodes": 2, "validation_episodes": 2, "test_episodes": 2}
    config = EvolveConfig(
        **LIGHT | sizes,
        model=f"hf:{tiny_model}",
        options={"suggests": suggests},
        training=training,
        mining={"effort": 0.05, "agent_trials": 0},
    )
    evolution = evolve(config, tmp_path)
    groups = load(tmp_path / "groups/action-001.json.gz", list[Group])
    assert groups and all("Fetch the" in group.prompt.user for group in groups)
    assert all(group.distinct is suggests and len(group.answers) == 2 for group in groups)
    assert "action" in [report.role for report in evolution.rounds[1].training]
    assert all("Fetch the" in call.prompt.user for call in calls(tmp_path) if call.role == "action")


def test_skills_that_were_written_as_one_change_are_not_cut_apart():
    rare = skill("rare", "tried is lowest", requires=["last_command == dance"], origin="model")
    steps = followed(game(), bank(), 1)[0].steps
    assert [cut.names for cut in pruning.propose(bank(rare), steps)] == [["rare"]]
    together = rare.model_copy(update={"evidence": Evidence(shared_by=2)})
    assert not pruning.propose(bank(together), steps)


def test_the_gate_counts_each_listed_task_once(mined):
    rulings = [ruling for report in mined[0].rounds for ruling in report.trials]
    assert rulings and all(ruling.gain.n <= 18 for ruling in rulings)


class Scroll:
    def reset(self):
        return "A scroll lies here.", {"goal": "Read.", "facts": {"changed": 3}}

    def step(self, command):
        return (
            f"{'Lorem ipsum. ' * 30}The word is ZORK. {'Dolor sit. ' * 30}" * (command == "read"),
            0,
            False,
        )


def test_a_prompt_keeps_the_opening_whole_replies_and_the_games_own_facts(tmp_path, monkeypatch):
    monkeypatch.setattr("cosplay.envs.table.make", lambda spec: from_text(Scroll(), max_steps=3))
    with MockEndpoint(
        lambda body: f"ANSWER: {'wait' if '- read' in asked(body) else 'read'}"
    ) as server:
        config = EvalConfig(**LIGHT, model="reader", base_url=server.url, episodes=1)
        [result] = evaluate(config, out=tmp_path).results
    prompts = [call.prompt.user for call in calls(tmp_path) if call.role == "action"]
    assert "changed 3" in prompts[0] and not result.baselines
    assert "A scroll lies here." in prompts[2] and "The word is ZORK." in prompts[2]
