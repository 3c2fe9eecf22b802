"""What is kept of a very large episode, and the scores of each seat."""

from cosplay.agents import match
from cosplay.envs.table import replays
from cosplay.evals import EvalConfig, evaluate
from cosplay.runtime.play.episodes import play_plain
from cosplay.runtime.play.jobs import Job, Player
from cosplay.traces.records import GameSpec

FIRST_WINS = """
from cosplay.envs import Game

class make(Game):
    def __init__(self):
        super().__init__(["north", "south"], actions=1)
    def begin(self, seed):
        self.over = False
    def to_move(self):
        return None if self.over else "north"
    def describe(self, seat):
        return {"text": "", "moves": [{"action": 0, "text": "win"}]}
    def advance(self, action):
        self.over = True
        return {"north": 1, "south": -1}
"""


def test_a_trace_past_its_bound_is_sampled_and_the_game_is_the_same(monkeypatch):
    job = Job(GameSpec("tetris"), 0, Player("greedy"), Player("random"))
    whole = play_plain(job)
    monkeypatch.setattr(match, "WHOLE_BYTES", 0)
    sample = play_plain(job)
    assert (sample.score, sample.turns) == (whole.score, whole.turns)
    assert max(len(step.view.moves) for step in sample.steps[:-8]) == 8
    assert [s.view.moves[s.choice.move].action for s in sample.steps] == [
        turn.action for turn in whole.turns
    ]
    assert replays(sample)


def test_opposing_seats_are_scored_apart(tmp_path):
    (game := tmp_path / "game.py").write_text(FIRST_WINS)
    config = EvalConfig(game=f"{game}:make", agent="random", episodes=6, concurrency=1)
    [result] = evaluate(config, out=tmp_path / "eval").results
    means = {seat: score.mean for seat, score in result.breakdown["seat"].items()}
    assert means == {"north": 1, "south": -1}
