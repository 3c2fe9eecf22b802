"""Saved work is used again if it can be shown to be of the same program, and only then."""

import os
import random
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import doors
import numpy as np
import pytest
from doors import GAME, TURNS, quick
from extras import needs
from langchain_core.language_models import FakeListChatModel
from langgraph.graph import END, START, StateGraph
from mock_endpoint import MockEndpoint, Raw
from runs import Interruption, Listener, first_option

from cosplay.envs.sources import _installed
from cosplay.envs.user_files import edition, from_file
from cosplay.evals import EvalConfig, EvolveConfig, ablate, evaluate, evolve
from cosplay.graphs import Run
from cosplay.runtime.fingerprints import fingerprint
from cosplay.traces import CosplayError, InputError, RunStoppedError

DOORS = Path(GAME.rpartition(":")[0]).read_text()
PAYING = """
from pathlib import Path
from same_doors import Doors
{top}

class Paying(Doors):
    def __init__(self, level=""):
        super().__init__()
        self.level = level

    def advance(self, action):
        super().advance(action)
        {inside}
        return {{"player": int({pay})}}
"""
GAMES = {
    "a module": ("import pay", "", "pay.PAY", "pay.py", "PAY = {}"),
    "a module's module": ("from relay import PAY", "", "PAY", "pay.py", "PAY = {}"),
    "a late import": ("", "from pay import PAY", "PAY", "pay.py", "PAY = {}"),
    "a package": ("from rules import PAY", "", "PAY", "rules/inner/pay.py", "PAY = {}"),
    "a computed import": (
        *("from importlib import import_module", "name = 'pay'"),
        *("import_module(f'rules.inner.{name}').PAY", "rules/inner/pay.py", "PAY = {}"),
    ),
    "a data file": (
        *("DATA = Path(__file__).parent / 'data'", ""),
        *("(DATA / f'level{1}.txt').read_text()", "data/level1.txt", "{}"),
    ),
    "a listed folder": ("", "", "next(Path('data').iterdir()).read_text()", "data/level", "{}"),
    "a file above the code": (
        *("", "", "(Path(__file__).parent.parent / 'above' / 'pay.txt').read_text()"),
        *("../above/pay.txt", "{}"),
    ),
    "a file named like an output": (
        *("def dump(path): path.write_text('')", "path = Path('pay.txt')", "path.read_text()"),
        *("pay.txt", "{}"),
    ),
    "a file with a computed stem": (
        "",
        "n = 'pay'",
        "Path(f'{n}.txt').read_text()",
        "pay.txt",
        "{}",
    ),
    "a file that a variable of the output's name reads": (
        *("path = Path('pay.txt')\ndef dump(path): path.write_text('')", "", "path.read_text()"),
        *("pay.txt", "{}"),
    ),
    "a file inside a package": (
        *("from maps.inner import HERE", "", "(HERE / 'pay.txt').read_text()"),
        *("maps/inner/pay.txt", "{}"),
    ),
    "an option's file": ("", "", "Path(self.level).read_text()", "data/hard.map", "{}"),
}
NO_SUCH_MODEL = Raw({"error": {"message": "The model does not exist."}}, 404)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setattr("sys.path", sys.path[:])
    monkeypatch.setattr("cosplay.evals.measuring.FREE_EPISODES", 2)
    write("same_doors.py", DOORS)
    write("relay.py", "from pay import PAY")
    write("rules/__init__.py", "from .inner.pay import PAY")
    write("maps/inner/__init__.py", "import pathlib\nHERE = pathlib.Path(__file__).parent")
    return home


@pytest.fixture
def server():
    def answer(body):
        return NO_SUCH_MODEL if body["model"] == "misspelt" else first_option(body)

    with MockEndpoint(answer) as server:
        yield server


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def paying(way, pay):
    top, inside, expression, file, text = GAMES[way]
    write("game.py", PAYING.format(top=top, inside=inside, pay=expression))
    write(file, text.format(pay))
    return {"game": "game.py:Paying", "options": {"level": file} if "option" in way else {}}


def scored(out="eval", progress=None, **settings):
    usual = {"game": GAME, "model": "none", "episodes": 2, "concurrency": 1, "embedder": "lexical"}
    return evaluate(EvalConfig.read(usual | settings), out=out, progress=progress).results[0]


def evolved(out="run", progress=None, **settings):
    mining = {"effort": 0.01, "changes": 1, "gate_episodes": 4}
    small = quick(episodes=1, validation_episodes=2, mining=mining)
    return evolve(EvolveConfig.read(small | settings), out, progress=progress)


def on(server, model="m"):
    return {"model": model, "base_url": server.url}


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("way", GAMES)
def test_an_eval_plays_anew_after_an_edit_to_what_the_game_uses_and_only_then(way):
    first, edited, undone = (scored(**paying(way, pay), agent="first") for pay in (3, 7, 3))
    assert (first.mean, edited.mean) == (3 * TURNS, 7 * TURNS)
    assert undone == first


def test_the_episodes_of_each_edition_are_paid_for_once(server):
    means = [scored(**paying("a module", pay), **on(server)).mean for pay in (3, 7, 3)]
    assert means == [3 * TURNS, 7 * TURNS, 3 * TURNS]
    assert len(list(Path("eval").glob("episodes/test-cosplay-*"))) == 2
    paid = len(server.requests)
    scored(**paying("a module", 7), **on(server))
    assert len(server.requests) == paid


def test_a_variable_of_the_environment_is_part_of_a_game(monkeypatch):
    write("game.py", PAYING.format(top="import os", inside="", pay="os.environ['PAY']"))
    for pay in (3, 7):
        monkeypatch.setenv("PAY", str(pay))
        assert scored(game="game.py:Paying", agent="first").mean == pay * TURNS


@pytest.mark.parametrize("place", ["checkout", "site-packages"])
def test_a_plug_in_is_known_by_its_code_even_if_its_version_stays(place, tmp_path):
    root = tmp_path / place
    write(root / "my-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: my\nVersion: 1\n")
    write(root / "my-1.dist-info/entry_points.txt", "[cosplay.games]\nmine = my_plug.game:Paying")
    write(root / "my_plug/__init__.py", "")
    write(root / "same_doors.py", DOORS)
    write(root / "my_plug/game.py", PAYING.format(top="from .pay import PAY", inside="", pay="PAY"))
    sys.path.append(str(root))
    for pay in (3, 700):
        write(root / "my_plug/pay.py", f"PAY = {pay}")
        assert scored(game="mine", agent="first").mean == pay * TURNS
        _installed.cache_clear()  # As in a new process.
        for name in [name for name in sys.modules if name.startswith("my_plug")]:
            del sys.modules[name]


def test_two_games_each_get_the_module_beside_them(monkeypatch, home):
    for pay in (3, 7):
        shutil.copytree(home, home.with_name(str(pay)))
        monkeypatch.chdir(home.with_name(str(pay)))
        assert scored(**paying("a module", pay), agent="first").mean == pay * TURNS


def test_what_a_game_writes_is_no_part_of_it():
    logs = "with LOG.open('a') as log: print(action, file=log)"
    write("game.py", PAYING.format(top="LOG = Path('moves.txt')", inside=logs, pay=1))
    assert len({scored(game="game.py:Paying", agent="first").batch for _ in range(2)}) == 1


def test_what_a_games_file_does_as_a_script_is_no_part_of_the_game():
    script = (
        "def main():\n    write_bank(None, 'bank.yaml')\nif __name__ == '__main__':\n    main()"
    )
    write("game.py", f"{DOORS}\n{script}")
    before = edition("game.py:Doors")
    write("bank.yaml", "format: 1")
    assert edition("game.py:Doors") == before


def test_a_run_refuses_an_edited_game_and_resumes_once_the_edit_is_undone():
    first = evolved(**paying("a module's module", 3))
    before = files("run")
    with pytest.raises(InputError, match=r"the game's module pay has changed.*Undo the change"):
        evolved(**paying("a module's module", 7), rounds=2)
    assert files("run") == before
    assert evolved(**paying("a module's module", 3), rounds=2).rounds[:2] == first.rounds


def test_a_harmless_edit_can_be_vouched_for_and_a_harmful_one_cannot():
    evolved(**(game := paying("a module", 3)))
    write("pay.py", "PAY = 3  # Coins.")
    with pytest.raises(InputError, match=r"delete run/origins\.json"):
        evolved(**game)
    Path("run/origins.json").unlink()
    with pytest.raises(InputError, match="no longer plays its saved episodes"):
        evolved(**paying("a module", 7))
    write("pay.py", "PAY = 3  # Coins.")
    assert len(evolved(**game, rounds=2).rounds) == 3


def test_a_worker_never_plays_a_game_that_was_edited_during_the_run(monkeypatch):
    class Editor(Listener):
        def started(self, run):
            write("pay.py", "PAY = 7")

    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    game = paying("a module", 3) | {"agent": "first"}
    with pytest.raises(RunStoppedError, match="edited while it was being played"):
        scored(**game, concurrency=2, progress=Editor())
    assert scored(**game).mean == 7 * TURNS
    assert scored(**game | paying("a module", 3)).mean == 3 * TURNS


AGENT = """
from langgraph.graph import START, StateGraph
from taste import END

def node(state, runtime):
    coins = [move.facts["coins"] for move in runtime.context.view.moves]
    runtime.context.play(coins.index(sorted(coins)[END]))

def make():
    return StateGraph(dict).add_node(node).add_edge(START, "node")
"""


def test_an_edit_to_a_module_of_an_agent_is_noticed():
    write("agent.py", AGENT)
    write("taste.py", "END = 0")
    worst = scored(agent="agent.py:make")
    evolved(agent="agent.py:make")
    write("taste.py", "END = 3")
    assert scored(agent="agent.py:make").mean > worst.mean + 20
    with pytest.raises(InputError, match="the agent's module taste has changed"):
        evolved(agent="agent.py:make")


def test_a_lone_file_goes_by_its_own_digest_and_a_program_by_the_same_wherever_it_is(home):
    write("lone.py", "import json, numpy\n")
    assert edition("lone.py:make") == "c327c36516360f8a"
    paying("a data file", 3)
    there = shutil.copytree(home, home.with_name("there"))
    assert edition(f"{home}/game.py:Paying") == edition(f"{there}/game.py:Paying")


def take(runtime, end):
    coins = [move.facts["coins"] for move in runtime.context.view.moves]
    runtime.context.play(coins.index(sorted(coins)[end]))


def graph(node):
    return StateGraph(dict).add_node("node", node).add_edge(START, "node")


def holding(value, read):
    return graph(lambda state, runtime: take(runtime, int(read(value))))


@dataclass(slots=True)
class Taste:
    end: int

    def __call__(self, state, runtime):
        take(runtime, self.end)


def taking(state, runtime, *, end):
    take(runtime, end)


def routed(end):
    forked, way = StateGraph(dict), [str(end)]
    for each in (0, 3):
        forked.add_node(str(each), partial(taking, end=each)).add_edge(str(each), END)
    return forked.add_conditional_edges(START, lambda state: way[0])


def reading(end):
    write("taste.txt", str(end))
    return graph(lambda state, runtime: take(runtime, int(Path("taste.txt").read_text())))


def read(name):
    return Path(name).read_text()


def setting(end):
    doors.END = end
    return graph(lambda state, runtime: take(runtime, doors.END))


AGENTS = {
    "a list": lambda end: holding([end], lambda value: value[0]),
    "a dict": lambda end: holding({"a": {"end": (end,)}}, lambda value: value["a"]["end"][0]),
    "a set": lambda end: holding({end}, max),
    "an object": lambda end: holding(Taste(end), lambda value: value.end),
    "an array": lambda end: holding(np.eye(1, 5000, 2500) * end, np.max),
    "a callable object": lambda end: graph(Taste(end)),
    "a bound method": lambda end: graph(Taste(end).__call__),
    "a partial": lambda end: graph(partial(taking, end=end)),
    "a router": routed,
    "a subgraph": lambda end: graph(graph(Taste(end)).compile()),
    "a file": reading,
    "a file in a variable": lambda end: (write("end.txt", str(end)), holding("end.txt", read))[1],
    "a value set on a module": setting,
}


@pytest.mark.parametrize("way", AGENTS)
def test_an_eval_plays_anew_when_a_value_that_the_agent_holds_changes(way):
    worst, best, again = (scored(agent=AGENTS[way](end)) for end in (0, 3, 0))
    assert worst.mean + 20 < best.mean
    assert worst.versions.agent != best.versions.agent
    assert (again.batch, again.seconds) == (worst.batch, worst.seconds)


def counting(server, calls):
    from openai import OpenAI

    client, lock = OpenAI(base_url=server.url, api_key="none"), threading.Lock()

    def node(state, runtime):
        with lock:
            calls.append(random.random())
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])
        runtime.context.play(0)

    return graph(node)


def test_a_node_that_changes_its_counter_and_its_client_is_not_paid_for_again(server):
    agent = counting(server, [])
    with pytest.raises(Interruption):
        scored(agent=agent, progress=Listener("Testing"))
    results = [scored(agent=each) for each in (agent, agent, counting(server, []))]
    assert len(server.requests) == 2 * TURNS
    assert len({(result.batch, result.versions) for result in results}) == 1
    evolved(agent=agent)
    assert len(evolved(agent=agent, rounds=2).rounds) == 3


def test_a_run_refuses_a_graph_whose_values_changed():
    evolved(agent=AGENTS["a list"](0))
    with pytest.raises(InputError, match="the agent's node node has changed"):
        evolved(agent=AGENTS["a list"](3))


def test_a_graph_that_reads_a_file_of_a_computed_name_goes_by_that_file():
    agent = graph(lambda state, runtime: take(runtime, int(read(f"end{len(state) * 0}.txt"))))
    means = [(write("end0.txt", str(end)), scored(agent=agent).mean)[1] for end in (0, 3)]
    assert means[0] + 20 < means[1]


def test_what_cannot_be_read_is_never_taken_for_the_same():
    agent = holding((n for n in [0]), bool)
    assert scored(agent=agent).batch != scored(agent=agent).batch
    evolved(agent=agent)
    with pytest.raises(InputError, match="cannot be pickled"):
        evolved(agent=agent)


PROGRAM = """
import enum, logging, random, re, sqlite3, threading
from collections import Counter, namedtuple
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from random import choice

import numpy as np, openai, pydantic
from langchain_core.language_models import FakeListChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langgraph.prebuilt import ToolNode

from cosplay.agents import Coach
from cosplay.graphs import episode_graph, with_node
from cosplay.runtime.fingerprints import fingerprint
from cosplay.skillbank import Bank
import relay

class Mood(enum.StrEnum):
    CALM = "calm"

class Plan(pydantic.BaseModel):
    steps: list[str] = []

@dataclass
class Notes:
    seen: set = field(default_factory=lambda: {"a", "b", "c"})

    @property
    def size(self): return len(self.seen)

    @cached_property
    def first(self): return min(self.seen)

@tool
def look(at: str) -> str:
    "Look."
    return at

HERE = Path(__file__).parent
THINGS = [
    Mood.CALM, Plan(), Notes(), namedtuple("Pair", "a b")(1, 2), Counter("abc"), re.compile("a"),
    random.Random(1), np.random.default_rng(1), choice, random.random, HERE / "pay.py", print,
    logging.getLogger("mine"), threading.Lock(), sqlite3.connect(":memory:"), np.random.rand,
    openai.AsyncOpenAI(api_key=str(random.random())), cache(lambda n: n), relay, np.exp, look,
    ChatPromptTemplate([("user", "{a}")]) | FakeListChatModel(responses=["1"]), ToolNode([look]),
    Coach(Bank()).node, list[int], ", ".join,
]

def show():
    for index, thing in enumerate(THINGS):
        def critic(state): return thing in {"x", "y", "z"}
        print(index, fingerprint(critic))
    agent = with_node(episode_graph(), critic, after="choose_move", route=lambda state: None)
    print(fingerprint(agent.compile()))

if __name__ == "__main__":
    show()
"""


def test_a_graph_has_the_same_digests_in_another_process_and_folder(home, capsys):
    write("program.py", PROGRAM)
    write("pay.py", "PAY = 1")
    there = shutil.copytree(home, home.with_name("there"))
    how = {"cwd": there, "env": os.environ | {"PYTHONHASHSEED": "1"}, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "program.py"], text=True, **how) as other:
        from_file(home / "program.py", "show")()
        printed = capsys.readouterr().out.splitlines()
        assert printed == other.communicate()[0].splitlines()
    assert [line for line in printed if "unreadable" in line] == []


@needs("train")
def test_a_network_goes_by_its_weights():
    import torch

    def network(seed):
        torch.manual_seed(seed)
        return fingerprint(holding(torch.nn.Linear(2, 2).bfloat16(), id).compile())

    assert network(1) == network(1) != network(2)


def test_a_langchain_model_goes_by_its_settings_and_not_only_its_name():
    def answering(number):
        return FakeListChatModel(responses=[f"ANSWER: {number}"])

    first, second, again = (scored(model=answering(number)) for number in (1, 2, 1))
    assert first.scores != second.scores
    assert (again.batch, again.seconds) == (first.batch, first.seconds)
    evolved(model=answering(1))
    with pytest.raises(InputError, match="the model of action has changed"):
        evolved(model=answering(2))


def test_a_finished_eval_is_played_anew_at_another_address(server):
    with MockEndpoint(lambda body: "ANSWER: 2") as other:
        first, second = (scored(**on(each)) for each in (server, other))
        assert second.scores == scored("fresh", **on(other)).scores != first.scores


def test_a_stopped_eval_follows_its_server_to_another_address(server):
    with pytest.raises(Interruption):
        scored(**on(server), progress=Listener("Testing"))
    with MockEndpoint(first_option) as moved:
        for _ in range(3):
            scored(**on(moved))
    assert len(moved.requests) == len(server.requests)


def test_a_models_folder_goes_by_its_weights(tiny_model):
    model = {"model": f"hf:{shutil.copytree(tiny_model, Path('model').resolve())}"}
    first = scored(**model, episodes=1)
    evolved(**model, train=False)
    assert scored(**model, episodes=1).batch == first.batch
    weights = bytearray(Path("model/model.safetensors").read_bytes())
    weights[-4] ^= 1
    Path("model/model.safetensors").write_bytes(weights)
    assert scored(**model, episodes=1).batch != first.batch
    with pytest.raises(InputError, match="the model of action has changed"):
        evolved(**model, train=False)


def test_banks_whose_short_digests_collide_do_not_share_episodes(monkeypatch):
    monkeypatch.setattr("cosplay.evals.measuring.derive", lambda *parts: 0)
    means = []
    for end in ("lowest", "highest"):
        skill = f"{{name: a, summary: b, plan: [{{move: coins is {end}}}]}}"
        write("bank.yaml", f"format: 1\nskills: [{skill}]")
        means.append(scored(agent="follower", bank="bank.yaml").mean)
    assert means[0] + 20 < means[1]


@pytest.mark.parametrize("job", ["evolve", "eval", "ablate"])
def test_a_folder_begun_with_a_misspelt_model_takes_the_right_one(server, job):
    def ablated(**settings):
        usual = {"game": GAME, "episodes": 2, "concurrency": 1}
        return ablate(evolved("learned").run, out="ablation", **usual | settings)

    do = {"evolve": evolved, "eval": scored, "ablate": ablated}[job]
    with pytest.raises(CosplayError, match="misspelt"):
        do(**on(server, "misspelt"))
    do(**on(server), seed=5)
    with pytest.raises(InputError, match="was begun with model = 'm'"):
        do(**on(server, "other"), seed=5)


def test_a_misspelt_model_of_one_role_is_corrected_and_the_run_keeps_its_work(server):
    with pytest.raises(CosplayError, match="misspelt"):
        evolved(**on(server), roles={"curator": "misspelt"}, mining=quick()["mining"])
    paid = files("run/episodes/000-validate")
    evolved(**on(server), roles={"curator": "right"}, mining=quick()["mining"])
    assert files("run/episodes/000-validate") == paid
    assert server.requests[-1]["model"] == "m"


def test_a_run_whose_game_never_worked_takes_the_repaired_game():
    with pytest.raises(CosplayError, match="invalid literal"):
        evolved(**paying("a module", "'three'"))
    assert evolved(**paying("a module", 3)).rounds[0].validation.mean == 3 * TURNS


def test_free_episodes_are_work_too():
    with pytest.raises(Interruption):
        scored(agent="random", progress=Listener("Testing"))
    with pytest.raises(InputError, match="was begun with seed = 0, not 1"):
        scored(agent="random", seed=1)


def test_secrets_among_options_and_body_fields_are_asked_for_again(server):
    write("game.py", "from same_doors import Doors\ndef make(password):\n    return Doors()")
    game, body = {"game": "game.py:make", **on(server)}, {"extra_body": {"user": "hunter3"}}
    options = {"options": {"password": "hunter2"}}
    evolved(**game, **options, **body)
    assert Run("run").settings["options"] != options["options"]
    for do in (evolved, partial(scored, from_run="run")):
        with pytest.raises(InputError, match="again with --option password="):
            do(**game, **body)
        with pytest.raises(InputError, match="Give extra_body again"):
            do(**game, **options)
        do(**game, **options, **body)
    for other in ({"options": {"password": "hunter4"}}, {"extra_body": {"user": "hunter4"}}):
        with pytest.raises(InputError, match="begun with another") as refused:
            evolved(**game | options | body | other)
        assert "hunter" not in str(refused.value)


def test_a_result_saved_beside_a_game_is_no_change_to_the_game():
    write("pay.json", "1")
    pay = "Path(f'{name}.json').read_text()"
    write("game.py", PAYING.format(top="", inside="name = 'pay'", pay=pay))
    before = edition(game := f"{Path('game.py').resolve()}:Paying")
    write("result.json", "{}")
    assert edition(game) == before
