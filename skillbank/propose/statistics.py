"""The additions that are worth screening, from every way of finding them."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal

from ...traces.records import Episode
from .. import edits
from ..edits import Edit
from ..evidence.credit import Experience
from ..evidence.segments import Stretch
from ..skill import Bank, Skill
from . import clustering, early_endings, mining, sequences


@dataclass(frozen=True, slots=True)
class Material:
    """`current` was played with the bank as it stands, and `every` with any bank.

    `written` has the skills that a model wrote.
    """

    current: Sequence[Episode]
    every: Sequence[Episode]
    stretches: Sequence[Stretch]
    written: Sequence[Skill]


def additions(
    bank: Bank,
    material: Material,
    limit: int,
    *,
    tried: Container[str],
    per: str | None,
    discovery: Literal["statistics", "vae"],
    seed: int,
) -> list[Edit]:
    """Up to `limit` that are mined, then any rescues and written skills. None has been `tried`."""
    experience = Experience.of(material.current)
    if discovery == "vae":
        from . import vae

        mined = vae.propose(bank, experience, limit, seed=seed, tried=tried)
    else:
        # What pays rarely needs all the episodes that there are, whichever bank played them.
        runs = sequences.propose(bank, Experience.of(material.every))
        more = [runs, clustering.propose(bank, material.stretches)]
        mined = mining.propose(bank, experience, limit, tried=tried, per=per, more=more)

    def eligible(proposed: list[Edit]) -> list[Edit]:
        proposed = edits.kept_apart(proposed, per, experience.states) if per else proposed
        return [edit for edit in proposed if edit.bank.policy_id() not in tried]

    adopted = [edits.adopt(bank, skill) for skill in material.written]
    return eligible(mined)[:limit] + eligible(
        [*early_endings.propose(bank, material.current), *adopted]
    )
