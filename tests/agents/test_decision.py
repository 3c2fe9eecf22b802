"""The decision agent, through the episode graph."""

import asyncio
import re
from contextlib import closing
from itertools import count, pairwise
from random import Random

import pytest
from extras import needs
from lessons import game
from play import bank, planted, skill

from cosplay.agents import Seat
from cosplay.agents.notes import informative, noted
from cosplay.agents.sampler import Sampler
from cosplay.graphs.episode import episode_graph
from cosplay.llm.embedders import load_embedder
from cosplay.llm.metered import FEWEST_CHARACTERS
from cosplay.llm.model import Reply
from cosplay.runtime.play.episodes import play_graph
from cosplay.runtime.play.jobs import Job, Player
from cosplay.skillbank import PlanStep, Skill
from cosplay.skillbank.skill import MAX_PLAN_STEPS, MAX_PROSE
from cosplay.skillbank.store import SkillStore
from cosplay.traces.records import DECISION_ROLES, GameSpec
from cosplay.training.data.decision_points import logged
from cosplay.training.data.groups import Scoring, action_group


class Script:
    def __init__(self, reply):
        self.reply = reply

    async def complete(self, request):
        return [Reply(request.choices[0] if request.choices else self.reply(request.prompt.user))]


@pytest.fixture
def embedded():
    return []


@pytest.fixture
def play(embedded):
    async def embed(text):
        embedded.append(text)
        return await load_embedder("lexical")(text)

    def run(
        name,
        reply,
        *skills,
        guard=False,
        seed=0,
        budget=8000,
        others="random",
        style="full",
        **options,
    ):
        job = Job(GameSpec(name, options=options), seed, Player("cosplay"), Player(others))
        with closing(SkillStore(embed)) as store:
            sampler = Sampler(
                Script(reply), style, max_prompt_tokens=budget, may_clip=budget < 8000
            )
            agent = episode_graph().compile(), dict.fromkeys(DECISION_ROLES, sampler)

            def seat_for(player, name, match):
                return Seat(name, match, *agent, bank(*skills), store, guard=guard)

            episode = asyncio.run(play_graph(job, seat_for))
        assert episode.error is None
        return episode

    return run


def first(prompt):
    return "ANSWER: 1"


def pick(prompt, wanted):
    found = re.search(rf"^(\d+)\. .*{wanted}", prompt, re.MULTILINE)
    return f"ANSWER: {found[1] if found else 1}"


def prompts(episode, role="action"):
    calls = (call for step in episode.steps for call in step.choice.calls)
    return [call.prompt for call in calls if call.role == role]


BIG, SMALL = skill("big", "size is highest"), skill("small", "size is lowest")


def test_the_guard_settles_a_move_without_a_call_and_advice_does_not(play):
    guarded, advised = (play(game("Heaps"), first, BIG, guard=on) for on in (True, False))
    assert (guarded.score, prompts(guarded)) == (8, [])
    assert {step.choice.by for step in advised.steps} == {"model"}
    assert all(
        "Active skill:\nbig. [size is highest]\n" in prompt.user for prompt in prompts(advised)
    )


@pytest.mark.parametrize("wanted", ["big", "small"])
def test_the_model_selects_among_the_skills_that_apply(play, wanted):
    never = skill("never", "size is lowest", requires=["gold > 99"])
    episode = play(game("Heaps"), lambda prompt: pick(prompt, f"{wanted}:"), never, BIG, SMALL)
    assert episode.steps[0].choice.offered == ("big", "small")
    assert {segment.skill for segment in episode.segments} == {wanted}


def tip(name, say, **fields):
    return Skill(name=name, summary="", plan=[PlanStep(say=say, repeat=4)], **fields)


CROW = tip("tip-one", "Shun the path of the crow.")
FOX = tip("tip-two", "Shun the path of the fox.", abort=["gold > 99"])
MINED = [
    skill(f"mined-{end}", f"size is {end}", origin="statistics") for end in ("highest", "lowest")
]


def heeding(prompt):
    """Takes the first path that no tip warns of."""
    warned = re.findall(r"Shun the path of the (\w+)", prompt)
    shunned = [re.findall(rf"{animal} favours (\w+)", prompt)[-1] for animal in warned]
    return pick(prompt, f"(?:{'|'.join({'north', 'east', 'west'} - set(shunned))})")


@pytest.mark.parametrize("guard", [False, True])
def test_tips_add_up_and_cost_no_selection_or_embedding(play, embedded, guard):
    idle = [tip(f"idle-{n}", f"Breathe {n} times.") for n in range(3)]
    never = tip("never", "Fly.", requires=["gold > 99"])
    assert play(game("Riddle"), heeding, CROW, guard=guard).score < 8
    for seed in range(3):
        episode = play(game("Riddle"), heeding, CROW, never, *idle, FOX, guard=guard, seed=seed)
        assert episode.score == 8
        shown = {(step.choice.skill, *step.choice.advice) for step in episode.steps}
        assert shown == {("tip-one", "idle-0", "idle-1", "idle-2", "tip-two")}
        assert prompts(episode, "selection") == embedded == []
    assert not re.search("tip-|Step 1|gold", prompts(episode)[0].user)


def test_a_large_bank_keeps_to_the_advice_budget_and_shows_what_is_nearest(play):
    idle = [tip(f"idle-{n}", f"Polish lamp number {n} until it gleams.") for n in range(58)]
    episode = play(game("Riddle"), heeding, CROW, *idle, FOX)
    assert episode.score == 8
    for step, prompt in zip(episode.steps, prompts(episode), strict=True):
        advice = prompt.user.partition("Other advice that applies:\n")[2].partition("\n\n")[0]
        assert len(advice) <= 600 * FEWEST_CHARACTERS
        assert 10 < len(step.choice.advice) == len(advice.splitlines()) < 59


@pytest.mark.parametrize(
    ("skills", "advice"),
    [
        ([*MINED, CROW], ("tip-one",)),
        ([CROW, *MINED, FOX], ("mined-highest", "tip-two")),
        ([BIG, *MINED, SMALL], ("small",)),
    ],
)
def test_at_most_one_mined_skill_speaks_and_the_model_may_overrule_it(play, skills, advice):
    episode = play(game("Heaps"), first, *skills)
    assert episode.steps[0].choice.advice == advice
    assert prompts(episode)[0].user.count("Overrule it") == (BIG not in skills)


def test_under_the_guard_priority_steers_and_nothing_may_be_overruled(play):
    assert play(game("Heaps"), first, *MINED, CROW, guard=True).score == 8
    [prompt, *_] = prompts(play(game("Heaps"), first, CROW, *MINED, guard=True))
    assert "size is highest" in prompt.user
    assert "Overrule" not in prompt.user


def test_a_brief_prompt_has_every_tip(play):
    [prompt, *_] = prompts(play(game("Riddle"), first, CROW, FOX, style="brief"))
    assert prompt.user.startswith("Shun the path of the crow.\nShun the path of the fox.\nThe crow")


def test_a_sharp_shift_of_intention_ends_the_skill(play):
    endless = Skill(name="endless", summary="", plan=[PlanStep(repeat=20), PlanStep()])

    def endings(*aims):
        aims = iter(aims)
        episode = play(game("Heaps"), lambda p: next(aims) if "your aim" in p else "1", endless)
        return [segment.ending for segment in episode.segments]

    assert endings("collect: gold", "collect: more gold") == ["game-over"]
    assert endings("collect: gold", "defend: the gold") == ["rethought", "game-over"]


@pytest.mark.parametrize("reply", ["", "Perhaps 2, or 3.", "ANSWER: 9", "ANSWER: 1 or 2"])
def test_an_unreadable_reply_gets_one_more_try_and_then_a_counted_random_move(play, reply):
    episode = play(game("Heaps"), lambda prompt: reply)
    assert {step.choice.by for step in episode.steps} == {"fallback"}
    assert len(prompts(episode)) == 2 * len(episode.steps)


@pytest.mark.parametrize("seed", range(5))
def test_a_cue_in_the_facts_is_remembered(play, seed):
    def reply(prompt):
        cue = re.search(r"earlier\.c (\w+)", prompt)
        return pick(prompt, f"w {cue[1]}") if cue else "1"

    assert play(planted("Cue"), reply, seed=seed).score == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_cue_in_the_text_is_remembered(play, seed):
    def reply(prompt):
        cue = re.search(r"Remember (heap \d)", prompt)
        return pick(prompt, cue[1]) if cue else "1"

    assert play(game("Password"), reply, seed=seed).score == 1


@pytest.mark.parametrize(
    ("usual", "cue", "kept"),
    [
        ("Turn {}. Signal: -", "Turn 3. Signal: B", "Signal: B"),
        ("Lamp 0", "Lamp 7", "Lamp 7"),
        (
            "Rain {}",
            f"{'Dull talk. ' * 20}The key is red. {'More of it. ' * 20}",
            "The key is red.",
        ),
    ],
)
def test_a_cue_outlasts_the_routine_around_it(usual, cue, kept):
    texts, notes = [cue if turn == 3 else usual.format(turn) for turn in range(100)], []
    for step, (before, now) in enumerate(pairwise(texts)):
        notes = noted(notes, step, before, now)
    assert f"- before move 4: {kept}" in informative(notes, texts[-6:])
    assert len(notes) < 10


def test_memory_leaves_out_routine_sentences_and_keeps_clues_that_look_alike():
    def shown(*texts):
        notes = []
        for step, (before, now) in enumerate(pairwise(texts)):
            notes = noted(notes, step, before, now)
        return [note.partition(": ")[2] for note in informative(notes, texts[-6:])]

    rounds = [f"Round {n}. {'Play a card' if n % 2 else 'Everyone now votes'}." for n in range(10)]
    assert shown("The key is red.", *rounds) == ["The key is red.", "Round 0."]
    clues = ["Digit 1 is 4.", "Digit 2 is 7.", "Digit 3 is 9."]
    assert shown(*clues, "Enter the code.") == clues


def test_a_prompt_starts_with_what_changes_least(play):
    asked = prompts(play(game("Password"), first, CROW, FOX))
    titles = re.findall(r"^(\w+ \w+|\w+)[\w ]*:$", asked[-1].user, re.MULTILINE)
    order = "Active skill, Other advice, Your intention, Seen earlier, Your last, State, Choose one"
    assert ", ".join(titles) == order
    for earlier, later in pairwise(asked[:20]):
        assert later.user.startswith(
            earlier.user.partition("\n\nYour last")[0].partition("\n\nState")[0]
        )


def thinking():
    """Numbers each thought, so that a later prompt shows which one it carries."""
    numbers = count()
    return lambda prompt: (
        f"Plan #{next(numbers)}, {'and so on ' * 99}\nANSWER: 1" if "ANSWER" in prompt else "Hello."
    )


@pytest.mark.parametrize("name", ["avalon", pytest.param("diplomacy", marks=needs("diplomacy"))])
def test_a_seat_carries_its_reasoning_through_a_turn_of_several_moves(play, name):
    episode, carried = play(name, thinking(), others="greedy"), 0
    for before, step in pairwise(episode.steps):
        replies = [call.reply for call in before.choice.calls if call.role == "action"]
        for call in step.choice.calls:
            if call.role != "action" or step.turn > before.turn + 1:
                assert "Plan #" not in call.prompt.user
            elif replies:
                carried += 1
                assert replies[0][:20] in call.prompt.user
                assert replies[0][:700] not in call.prompt.user
                assert "ANSWER: 1" not in call.prompt.user
    assert carried


def test_training_asks_the_prompts_that_play_asked(play):
    tips = [tip(f"tip-{n}", f"Watch player {n} closely. " * 9) for n in range(9, 0, -1)]
    episode = play("avalon", thinking(), *tips, others="greedy")
    sampler, points = Sampler(Script(first), "full"), logged([episode])
    with closing(SkillStore(load_embedder("lexical"))) as store:
        scoring = Scoring(bank(*tips), "random", 1, 0, 0, 1, store)
        groups = [asyncio.run(action_group(sampler, point, scoring, 1, 0)) for point in points]
    assert [group.prompt for group in groups] == prompts(episode)
    assert any("Plan #" in group.prompt.user for group in groups)
    assert all(0 < len(point.step.choice.advice) < 8 for point in points)


def test_a_game_of_one_seat_carries_no_reasoning(play):
    assert not any("Plan #" in prompt.user for prompt in prompts(play(game("Heaps"), thinking())))


def test_who_voted_for_a_failed_team_is_known_to_the_end(play):
    asked = prompts(play("avalon", first, others="greedy", seed=1))
    failures = re.findall(r"Quest \d: .* For: .*FAILED", "\n".join(p.user for p in asked))
    assert failures
    assert all(line in asked[-1].user for line in failures)


@needs("diplomacy")
def test_who_attacked_us_is_known_to_the_end(play):
    asked = prompts(play("diplomacy", lambda p: pick(p, "kind hold"), others="greedy", seed=3))
    attack = re.search(r"so far: (\w+ in [SF]190\dM)", "\n".join(p.user for p in asked))
    assert attack[1] in asked[-1].user
    assert f"Orders of {attack[1][-6:]}:\n" not in asked[-1].user.partition("State:")[2]


@pytest.mark.parametrize("budget", [12000, 5000])
@needs("diplomacy")
def test_prompts_keep_to_the_budget_in_the_longest_game_with_a_full_bank(play, budget):
    words, rng = ("word " * MAX_PROSE)[:MAX_PROSE], Random(0)
    plan = [PlanStep(say=words)] * MAX_PLAN_STEPS
    skills = [Skill(name=f"skill-{n}", summary=words, plan=plan) for n in range(100)]

    def reply(prompt):
        return str(rng.randint(1, 2)) if "ANSWER" in prompt else words

    episode = play("diplomacy", reply, *skills, budget=budget, negotiation=True)
    calls = [call for step in episode.steps for call in step.choice.calls]
    assert {call.role for call in calls} == {"action", "selection", "intention", "speech"}
    longest = max(len(call.prompt.system) + len(call.prompt.user) for call in calls)
    assert budget < longest <= budget * FEWEST_CHARACTERS + 2
