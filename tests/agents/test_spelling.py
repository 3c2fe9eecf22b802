from dataclasses import replace

from doors import GAME
from play import skill, view

from cosplay.agents import prompts
from cosplay.envs.table import first_table
from cosplay.skillbank import PlanStep
from cosplay.traces.records import Choice, GameSpec, Move, Step, View

MENU = view({"cost": 12, "risk_added": -1}, {"cost": 3, "risk_added": 2})


def options(*plan):
    step = skill("thrift", *plan).plan[0] if plan else None
    situation = prompts.Situation(first_table(GameSpec(GAME)).traits, MENU, 1000, step=step)
    return prompts.action("brief", situation, MENU.moves).options


def test_an_answer_spells_out_every_fact_in_the_order_of_the_plan():
    assert options() == ("cost +12, risk added -1", "cost +03, risk added +2")
    assert options("risk_added is lowest") == ("risk added -1, cost +12", "risk added +2, cost +03")


def test_a_threshold_is_answered_by_its_side_before_any_value():
    assert options("risk_added <= 0, cost is lowest") == (
        "risk added at most 0, cost +12, risk added -1",
        "risk added over 0, cost +03, risk added +2",
    )


def asked(step, menu=MENU, **settings):
    situation = prompts.Situation(first_table(GameSpec(GAME)).traits, menu, 1000, step=step)
    return prompts.action("brief", replace(situation, **settings), menu.moves)


def test_a_lean_answer_ends_once_it_is_the_only_one():
    menu = view(*({"risk": risk, "size": 1, "place": n} for n, risk in enumerate([0, 0, 2])))
    question = asked(PlanStep(move=["risk is lowest"]), menu, lean=True)
    assert question.options == ("risk +0, place +0", "risk +0, place +1", "risk +2")
    assert question.planned == question.options[0]


def test_weights_are_added_up_and_floats_line_up():
    assert asked(PlanStep(prefer={"cost": -1, "risk_added": 2.5})).options == (
        "penalty +16.5, cost +12, risk added -1",
        "penalty +00.0, cost +03, risk added +2",
    )
    # No move has the best of both facts here, so the plan's own move has a penalty too.
    assert asked(PlanStep(prefer={"cost": -1, "risk_added": -2})).options == (
        "penalty +9.00, cost +12, risk added -1",
        "penalty +6.00, cost +03, risk added +2",
    )
    menu = view({"odds": 0.5}, {"odds": 0.125}, {"odds": 1})
    assert asked(None, menu).options == ("odds +0.500", "odds +0.125", "odds +1.000")


def test_a_lean_prompt_has_the_state_only_where_the_plan_leaves_a_choice():
    menu = replace(MENU, facts={"weather": "wet"})
    settled, loose = (PlanStep(move=[test]) for test in ("cost is lowest", "cost < 99"))
    assert "weather" not in asked(settled, menu, lean=True).prompt.user
    assert "weather wet" in asked(loose, menu, lean=True).prompt.user
    assert "weather wet" in asked(settled, menu).prompt.user


def recalling(**settings):
    """The prompt in a text world, after a recipe was read and has gone from view."""
    game = replace(first_table(GameSpec(GAME)).traits, text_world=True)
    texts = ["A kitchen.", "The recipe says: dice the onion.", "You open the fridge."]
    moves = tuple(Move(command, command, {}) for command in ("read recipe", "open fridge"))
    *before, now = (View(text, {}, moves, goal="Cook a meal.") for text in texts)
    recent = [Step(n, view, Choice(n, "model"), 0.0) for n, view in enumerate(before)]
    situation = replace(prompts.Situation(game, now, 1000, recent=recent), **settings)
    return prompts.action("brief", situation, moves).prompt


def test_a_text_worlds_prompt_has_the_earlier_turns_unless_it_is_lean():
    assert recalling().user.splitlines() == [
        "Cook a meal.",
        "A kitchen.",
        "> read recipe",
        "The recipe says: dice the onion.",
        "> open fridge",
        "You open the fridge.",
    ]
    assert recalling(lean=True).user == "Cook a meal.\nYou open the fridge."


def test_the_earlier_turns_give_way_to_the_state():
    prompt = recalling(budget=18)
    assert (prompt.user, prompt.clipped) == ("Cook a meal.\nYou open the fridge.", False)


def test_a_goal_that_is_too_long_is_clipped_and_leaves_room_for_the_latest_text():
    menu = (Move("look", "look", {}), Move("wait", "wait", {}))
    long = View("You open the fridge.", {}, menu, goal="Cook a meal. " * 500)
    prompt = recalling(view=long, budget=100, may_clip=True)
    assert prompt.clipped and len(prompt.user) < 400
    assert prompt.user.endswith("You open the fridge.")
