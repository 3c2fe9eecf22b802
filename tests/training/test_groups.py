import asyncio
from dataclasses import replace

from doors import GAME
from play import bank, followed, skill

from cosplay.agents.sampler import Sampler
from cosplay.llm.model import Reply
from cosplay.skillbank import Bank, Sensor, Skill
from cosplay.traces.records import Tokens
from cosplay.training.data import decision_points, groups


class Everything:
    """Gives each choice once, with tokens that no tokenizer would rebuild from its text."""

    async def complete(self, request):
        return [Reply(c, tokens=Tokens((7, 7), (n,))) for n, c in enumerate(request.choices)]


def group(skills, following, horizon):
    [episode] = followed(GAME, bank(), 1)
    scoring = groups.Scoring(skills, "random", 2.0, following, horizon, futures=2)
    point = decision_points.DecisionPoint(episode, 1, held_out=False)
    made = asyncio.run(groups.action_group(Sampler(Everything(), "brief"), point, scoring, 4, 0))
    return made, [move.facts["coins"] for move in episode.steps[1].view.moves]


def test_a_group_is_several_answers_at_one_state_with_the_tokens_that_were_sampled():
    made, coins = group(bank(), following=0, horizon=0)
    assert [answer.reward for answer in made.answers] == [number / 2 for number in coins]
    assert [answer.tokens for answer in made.answers] == [Tokens((7, 7), (n,)) for n in range(4)]


def test_the_answers_share_their_futures():
    made, coins = group(bank(skill("rich", "coins is highest")), following=0, horizon=3)
    later = {round(a.reward - n / 2, 9) for a, n in zip(made.answers, coins, strict=True)}
    assert len(later) == 1
    assert later.pop() > 0


def test_the_follower_has_its_sensors_and_their_memory_in_the_futures():
    code = """def sense(view, memory):
    memory["n"] = n = memory.get("n", 0) + 1
    return {"moves": [{"gold": move["facts"]["coins"] * (n > 2)} for move in view["moves"]]}"""
    sensing = Bank(sensors=[Sensor(name="a", code=code)], skills=[skill("a", "gold is highest")])
    made, _ = group(sensing, following=0, horizon=3)
    plain, _ = group(bank(skill("a", "coins is highest")), following=0, horizon=3)
    assert [a.reward for a in made.answers] == [a.reward for a in plain.answers]


def test_following_the_skill_is_rewarded():
    made, coins = group(bank(skill("poor", "coins is lowest")), following=100, horizon=0)
    assert max(made.answers, key=lambda a: a.reward) is made.answers[coins.index(min(coins))]


def test_a_plan_of_several_steps_is_asked_and_played_on_from_the_step_that_was_due():
    steps = [{"move": [f"coins is {end}"]} for end in ("highest", "lowest", "highest")]
    skills = bank(Skill(name="zigzag", summary="", plan=steps))
    [episode] = followed(GAME, skills, 1, explore=0)
    point = decision_points.DecisionPoint(episode, 1, held_out=False)

    def rewards(following, horizon, skills=skills):
        scoring = groups.Scoring(skills, "random", 1, following, horizon, futures=1)
        made = groups.action_group(Sampler(Everything(), "brief"), point, scoring, 4, 0)
        return [answer.reward for answer in asyncio.run(made).answers]

    following = rewards(100, 0)
    assert following.index(max(following)) == point.step.choice.move
    point = replace(point, index=0)  # The next step takes the fewest coins, and not the most.
    assert rewards(0, 1) == rewards(0, 1, bank(skill("poor", "coins is lowest")))


def test_the_plans_move_is_asked_to_be_in_the_group():
    class Obliging:
        async def complete(self, request):
            return [Reply(request.planned, tokens=Tokens((7,), (1,)))]

    point = decision_points.DecisionPoint(followed(GAME, bank(), 1)[0], 1, held_out=False)
    scoring = groups.Scoring(bank(skill("poor", "coins is lowest")), "random", 1, 0, 0, 1)
    made = asyncio.run(groups.action_group(Sampler(Obliging(), "brief"), point, scoring, 4, 0))
    assert made.answers[0].reward == min(move.facts["coins"] for move in point.view.moves)


def test_no_episode_gives_both_training_and_held_out_points():
    drawn = decision_points.drawn(decision_points.logged(followed(GAME, bank(), 10)), 20, seed=0)
    held_out, trained = ({m.episode.seed for m in drawn if m.held_out is h} for h in (True, False))
    assert held_out
    assert held_out.isdisjoint(trained)


def test_taking_up_the_skill_of_higher_priority_is_rewarded():
    skills = bank(skill("poor", "coins is lowest"), skill("rich", "coins is highest"))
    point = decision_points.DecisionPoint(followed(GAME, bank(), 1)[0], 1, held_out=False)

    def best(following):
        scoring = groups.Scoring(skills, "random", 2.0, following, horizon=1, futures=2)
        asked = groups.selection_group(Sampler(Everything(), "brief"), point, scoring, 4, 0)
        return max(asyncio.run(asked).answers, key=lambda answer: answer.reward).text

    assert (best(following=0), best(following=100)) == ("rich", "poor")


def test_a_lead_that_luck_could_explain_earns_nothing():
    noisy = groups._shrunk({0: [9, 0, 9, 0], 1: [0, 8, 0, 8]})
    steady = groups._shrunk({0: [9, 1, 9, 1], 1: [8, 0, 8, 0]})
    assert noisy[0] == noisy[1] and steady[0] - steady[1] == 1


def test_groups_are_spent_where_the_bank_leaves_a_choice():
    skills = bank(skill("rich", "coins >= 7"))
    points = decision_points.logged(followed(GAME, skills, 200, explore=0))

    def share(some):
        return sum(len(point.step.choice.allowed) > 1 for point in some) / len(some)

    assert share(decision_points.drawn(points, 100, 0, skills)) > 1.25 * share(points) > 0
