"""The logged decisions that training asks again, and the game as it stood at each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from ...agents.baselines.rules import Baseline, baseline
from ...agents.match import Match
from ...agents.notes import noted
from ...agents.prompts import needs_notes, recent_steps
from ...agents.sampler import Sampler
from ...agents.situation import Situation
from ...envs.table import Table, Traits
from ...skillbank.follower import Follower
from ...skillbank.guard import fitting
from ...skillbank.sensing import Senses
from ...skillbank.skill import Bank, PlanStep, Skill
from ...traces.records import Episode, GameSpec, Step, View
from ...traces.seeds import derive, is_held_out

HELD_OUT_EVERY = 5
COPIES_PER_EPISODE = 16
WEIGHT_PER_SIGN = 2
"""Added to a step's weight of 1 in the draw, for each sign that the bank could do better there."""


@dataclass(frozen=True, slots=True)
class DecisionPoint:
    """A step of an episode. `copy` is the game at that step, where it could not be replayed."""

    episode: Episode
    index: int
    held_out: bool
    copy: Table | None = None

    @property
    def step(self) -> Step:
        return self.episode.steps[self.index]

    @property
    def view(self) -> View:
        return self.step.offered

    def place_in(self, skill: Skill) -> int:
        """How many of the skill's moves were made before this one, or would have been."""
        own = (s for s in self.episode.segments if s.skill == skill.name and s.start <= self.index)
        return (self.index - max((segment.start for segment in own), default=0)) % skill.length

    def table(self) -> Table:
        episode = self.episode
        return self.copy or Table(episode.game, episode.seed, episode.turns[: self.step.turn])

    def senses(self, bank: Bank) -> Senses:
        """The bank's sensors, with what they remembered when they came to this step."""
        return Senses.after(bank.sensors, (s.offered for s in self.episode.steps[: self.index]))

    def situation(
        self,
        game: Traits,
        sampler: Sampler,
        skill: Skill | None = None,
        plan_step: PlanStep | None = None,
        advice: Sequence[Skill] = (),
    ) -> Situation:
        """What the agent would have had to go on."""
        step, past = self.step, self.episode.steps[: self.index]
        notes: list[str] = []
        for number, (before, after) in enumerate(
            pairwise([*past, step] if needs_notes(game, sampler.style) else ())
        ):
            notes = noted(notes, number, before.view.text, after.view.text)
        return Situation(
            game,
            step.offered,
            sampler.max_prompt_tokens,
            recent=past[-recent_steps(game) :],
            notes=notes,
            skill=skill,
            step=plan_step,
            intention=step.choice.intention,
            may_clip=sampler.may_clip,
            advice=advice,
            turn=step.turn,
            lean=sampler.lean,
        )


def logged(episodes: Sequence[Episode]) -> list[DecisionPoint]:
    """Every step that offered a choice."""
    return [
        DecisionPoint(episode, index, is_held_out(episode.seed, HELD_OUT_EVERY))
        for episode in episodes
        for index, step in enumerate(episode.steps)
        if len(step.view.moves) > 1 or step.view.free_text
    ]


def copied(
    game: GameSpec, seeds: Sequence[int], bank: Bank, bots: Baseline, explore: float
) -> Iterator[DecisionPoint]:
    """For a game that its seed does not replay: the follower plays anew, and copies are kept."""
    for seed in seeds:
        table, rng = Table(game, seed), Random(seed)
        seat, follower = table.seats[seed % len(table.seats)], Follower(bank, rng, explore)
        others = {name: baseline(bots, table, Random(derive(seed, name))) for name in table.seats}
        del others[seat]
        match = Match(table, others, seed, senses={seat: Senses(bank.sensors)})
        copies: list[tuple[int, Table]] = []
        match.play_policies()
        while not table.over:
            index = match.moves_made(seat)
            place = index if index < COPIES_PER_EPISODE else rng.randint(0, index)
            if place < COPIES_PER_EPISODE:  # Reservoir sampling, so every step is as likely.
                copies[place : place + 1] = [(index, table.fork())]
            match.play(follower(match.view))
            match.play_policies()
        episode = Episode(game, seed, seat, table.score(seat), steps=tuple(match.steps(seat)))
        for index, copy in copies:
            if len(copy.view.moves) > 1 or copy.view.free_text:
                yield DecisionPoint(episode, index, is_held_out(seed, HELD_OUT_EVERY), copy)


def drawn(
    points: Sequence[DecisionPoint], count: int, seed: int, bank: Bank | None = None
) -> list[DecisionPoint]:
    """Up to `count` of them, a fixed share of which is held out.

    Those at which the `bank` leaves a choice, or may be wrong, are the likeliest.
    """
    rng = Random(seed)
    keys = [rng.random() ** (1 / (_weight(point, bank) if bank else 1)) for point in points]
    order = [points[n] for n in sorted(range(len(points)), key=lambda n: -keys[n])]
    tests = [point for point in order if point.held_out][: count // HELD_OUT_EVERY]
    return [point for point in order if not point.held_out][: count - len(tests)] + tests


def _weight(point: DecisionPoint, bank: Bank) -> float:
    view, choice = point.view, point.step.choice
    skill = bank.in_charge(view)
    fit = fitting(skill.step_at(point.place_in(skill)).rules if skill else (), view)
    segments = (s for s in point.episode.segments if s.start <= point.index < s.stop)
    signs = (
        len(fit) > 1,
        choice.by == "model" and choice.move not in fit,
        choice.by != "random" and any(segment.passed is False for segment in segments),
    )
    return 1 + WEIGHT_PER_SIGN * sum(signs)
