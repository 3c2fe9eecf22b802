"""What is public in Avalon, and what one seat can deduce from it. Nothing here holds the deal."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, TypeAlias

from ...base import Immutable

Team: TypeAlias = tuple[int, ...]
Character: TypeAlias = Literal["merlin", "servant", "assassin", "minion"]

PLAYERS = range(5)
TEAM_SIZES = (2, 3, 2, 3, 3)
TEAMS = {size: tuple(combinations(PLAYERS, size)) for size in (2, 3)}
EVIL_ROLES = ("assassin", "minion")
LAST_PROPOSAL = 5


@dataclass(frozen=True)
class Proposal:
    """A team that has been voted on. `fails` is None unless it went on its quest."""

    leader: int
    team: Team
    approvers: Team
    fails: int | None = None

    @cached_property
    def text(self) -> str:
        rejecters = tuple(player for player in PLAYERS if player not in self.approvers)
        if self.fails is None:
            outcome = "Rejected"
        else:
            outcome = f"Quest FAILED, fail cards: {self.fails}" if self.fails else "Quest SUCCEEDED"
        return (
            f"Player {self.leader} proposed {listed(self.team)}. "
            f"For: {listed(self.approvers)}. Against: {listed(rejecters)}. {outcome}."
        )


@dataclass(frozen=True)
class History(Immutable):
    """The proposals that are settled."""

    proposals: tuple[Proposal, ...] = ()

    @cached_property
    def quests(self) -> tuple[Proposal, ...]:
        return tuple(proposal for proposal in self.proposals if proposal.fails is not None)

    @cached_property
    def failed(self) -> tuple[Team, ...]:
        return tuple(quest.team for quest in self.quests if quest.fails)

    @cached_property
    def passed(self) -> tuple[Team, ...]:
        return tuple(quest.team for quest in self.quests if not quest.fails)

    @cached_property
    def attempt(self) -> int:
        """Which proposal for the present quest comes next, from 1."""
        attempt = 1
        for proposal in self.proposals:
            attempt = attempt + 1 if proposal.fails is None else 1
        return attempt

    @property
    def team_size(self) -> int:
        return TEAM_SIZES[len(self.quests)]

    @cached_property
    def text(self) -> str:
        lines, quest = [], 1
        for proposal in self.proposals:
            lines.append(f"Quest {quest}: {proposal.text}")
            quest += proposal.fails is not None
        return "\n".join(lines) or "Nothing has been voted on yet."


@dataclass(frozen=True)
class Knowledge:
    """All that one seat knows. `shown` is the evil pair, which a Servant is not shown."""

    player: int
    role: Character
    shown: Team
    history: History

    @property
    def side(self) -> str:
        return "evil" if self.role in EVIL_ROLES else "good"

    @cached_property
    def possible_pairs(self) -> tuple[frozenset[int], ...]:
        """The pairs that could be the evil ones. The true pair is always among them."""
        if self.shown:
            return (frozenset(self.shown),)
        pairs = (frozenset(pair) for pair in TEAMS[2] if self.player not in pair)
        quests = [(quest.team, quest.fails) for quest in self.history.quests if quest.fails]
        return tuple(
            pair
            for pair in pairs
            if all(len(pair.intersection(team)) >= fails for team, fails in quests)
        )

    @cached_property
    def known_evil(self) -> frozenset[int]:
        return frozenset.intersection(*self.possible_pairs)


def listed(players: Team) -> str:
    return ", ".join(map(str, players)) or "nobody"
