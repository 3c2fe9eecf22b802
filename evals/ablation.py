"""Takes parts away from a finished agent at test time, to see what each of them added.

That is not the same as having learned without them, which is what the arms of `evolve` are for.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..runtime.lineage import bank_at
from ..runtime.opening import opened
from ..runtime.play.arena import Arena
from ..runtime.play.jobs import Player
from ..runtime.progress import Progress
from ..runtime.reports import Run
from ..runtime.results import Difference, Result
from ..runtime.sync import run_sync
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.records import Usage
from ..traces.storage import save
from .config import EvalConfig, completed, game_of
from .gaps import difference
from .measuring import MODEL_EPISODES, controls, free_episodes, measure
from .sheets import write_sheets


@dataclass(frozen=True, slots=True)
class Ablation:
    """`added` answers each question with a difference between two of the results."""

    run: Path
    results: tuple[Result, ...]
    added: dict[str, Difference]
    usage: tuple[Usage, ...]


def ablate(
    run: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Ablation:
    """`settings` are those of an eval, such as `episodes`. The same `out` resumes."""
    game = game_of(Run(run))
    if ":" in game and "game" not in settings:
        raise InputError(
            f"{run} learned a game that is a file, which is run only if you name it. "
            f"If you trust it, add --game {game}"
        )
    config = EvalConfig.read({"game": game, **settings, "from_run": Path(run)})
    return run_sync(_ablate(config, Run(run), out, progress or Progress()))


async def _ablate(
    config: EvalConfig, run: Run, out: str | os.PathLike[str] | None, progress: Progress
) -> Ablation:
    async with opened(completed([config]), "ablate", out, progress) as [arena]:
        line_up = _LineUp(arena, run)
        episodes = config.episodes or (
            MODEL_EPISODES if arena.has_model else free_episodes(arena, run.bank)
        )
        results = {name: await measure(arena, name, p, episodes) for name, p in line_up.players()}
        gaps = {what: difference(results[a], results[b]) for what, a, b in line_up.questions()}
        added = {what: gap for what, gap in gaps.items() if gap}
        ablation = Ablation(arena.folder.path, (*results.values(),), added, arena.ledger.usage)
        save(arena.folder.results, ablation)
        write_sheets(arena.folder, ablation.results, {f"added by {k}": v for k, v in added.items()})
        return ablation


class _LineUp:
    def __init__(self, arena: Arena[EvalConfig], run: Run) -> None:
        self._arena, self._final = arena, run.bank
        stood = (bank_at(run, report.bank) for report in run.rounds)
        first = next((bank for bank in stood if bank.skills), self._final)
        # A first bank that plays just as the final one does is not played again.
        self._first = self._final if first.policy_id() == self._final.policy_id() else first
        self._adapters = arena.settings.adapters() if arena.has_model else {}
        self._own = "trained" if self._adapters else "base"

    def players(self) -> Iterator[tuple[str, Player]]:
        arena, banks = self._arena, {"first": self._first, "final": self._final}
        yield from controls(arena).items()
        for name, bank in banks.items():
            yield f"follower, {name} bank", Player("follower", bank)
        models = {"base": {}, self._own: self._adapters} if arena.has_model else {}
        for model, adapters in models.items():
            yield f"{model}, no bank", replace(arena.player(Bank(), adapters), guard=False)
            for name, bank in banks.items():
                for guard in ("off", "on"):
                    player = replace(arena.player(bank, adapters), guard=guard == "on")
                    yield f"{model}, {name} bank, guard {guard}", player
        for skill in self._final.skills:
            rest = self._final.with_skills(other for other in self._final.skills if other != skill)
            yield f"without {skill.name}", arena.player(rest, self._adapters)

    def questions(self) -> Iterator[tuple[str, str, str]]:
        """What was added, the result without it, and the result with it."""
        own, guard = self._own, self._arena.settings.guard
        follower = agent = "follower, final bank"
        if self._arena.has_model:
            agent, off = f"{own}, final bank, guard {guard}", f"{own}, final bank, guard off"
            yield "the bank", f"{own}, no bank", agent
            yield "the bank, as advice alone", f"{own}, no bank", off
            yield "the bank's later rounds", f"{own}, first bank, guard {guard}", agent
            yield "the guard", off, f"{own}, final bank, guard on"
            if self._adapters:
                yield "training", "base, final bank, guard off", off
                yield "training, with no bank", "base, no bank", "trained, no bank"
            yield "the model", follower, agent
        else:
            yield "the bank", "random", follower
            yield "the bank's later rounds", "follower, first bank", follower
        for skill in self._final.skills:
            yield f"the skill {skill.name}", f"without {skill.name}", agent
