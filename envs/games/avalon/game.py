"""Avalon for five seats. A seat is described from its `Knowledge` and public state alone."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Literal, TypeAlias

from ....traces.records import FactLevel, Facts
from ...base import Game, Info, MoveInfo, is_full
from ...speech import MAX_MESSAGES, out_of_turn, quoted, switch
from . import bots
from .history import (
    EVIL_ROLES,
    LAST_PROPOSAL,
    PLAYERS,
    TEAMS,
    Character,
    History,
    Knowledge,
    Proposal,
    Team,
    listed,
)

Phase: TypeAlias = Literal["propose", "talk", "vote", "quest", "assassinate", "over"]

SEATS = tuple(f"player_{player}" for player in PLAYERS)
CAST: tuple[Character, ...] = ("merlin", "servant", "servant", "assassin", "minion")

RULES = """\
Avalon for five players, numbered 0 to 4. Merlin and two Servants are good; the Assassin and the \
Minion are evil. Merlin and the evil players know everyone's side; a Servant knows only its own. \
The five quests take 2, 3, 2, 3 and 3 players. The leader proposes a team and all vote at once, \
openly. Three approvals carry; the fifth proposal for a quest goes ahead whatever the vote. The \
lead passes to the next player after each proposal. Each member of the team plays a secret card: \
good must pass, evil may pass or fail. One fail sinks the quest, and only the number of fails is \
revealed. Three failed quests win for evil. After three successes the Assassin names a player: \
evil wins if it is Merlin, and good wins otherwise. A win scores 1. With table talk, everyone \
speaks once before each vote; quoted words are a player's own and may be lies.
State facts: your side and role; phase; successes and failures count quests; proposal is 1 to 5 \
within this quest; team_known_evil, team_on_failed, team_on_passed and team_includes_self \
describe the proposed team, as below."""
MOVE_FACTS: dict[FactLevel, str] = {
    "full": """\
Move facts of a team: known_evil counts members that you were shown to be evil or that the fail \
cards prove to be, yourself included; on_failed and on_passed count members who have been on a \
failed or a successful quest; includes_self; team. Of a vote: approve. Of a card: fail. Of the \
Assassin's target: known_evil; evil_approved and evil_proposed count the teams with an evil \
member that the player approved or proposed; target.""",
    "paper": """\
Move facts of a team: team, its members. Of a vote: approve. Of a card: fail. Of the Assassin's \
target: target. Of the proposed team, team_known_evil counts members that you were shown to be \
evil or that the fail cards prove to be, and team_on_failed and team_on_passed count those who \
have been on a failed or a successful quest.""",
}


class Avalon(Game):
    """An action is an index into `TEAMS`, 1 to approve or fail and 0 not to, or a player."""

    metadata = {
        "name": "avalon",
        "render_modes": ["ansi"],
        "breakdown": ["side", "role"],
        "step_cost": 1,
        "win_or_lose": True,
    }

    def __init__(self, facts: FactLevel = "full", talk: bool = False) -> None:
        super().__init__(SEATS, actions=len(TEAMS[2]), features=5 * len(PLAYERS) + 3)
        self._full_facts = is_full(facts)
        self.metadata = self.metadata | {"rules": f"{RULES}\n{MOVE_FACTS[facts]}"}
        self._talk = switch("talk", talk)

    def begin(self, seed: int) -> None:
        rng = Random(seed)
        self.roles = tuple(rng.sample(CAST, len(CAST)))
        self.leader = rng.choice(PLAYERS)
        self.history = History()
        self.messages: tuple[str, ...] = ()
        self.team: Team = ()
        self._approvers: Team = ()
        self._ending = ""
        self._open("propose", [self.leader])

    def to_move(self) -> str | None:
        return SEATS[self._waiting[0]] if self._waiting else None

    def describe(self, seat: str) -> Info:
        known = self._knowledge(seat)
        return {
            "text": self._text(known),
            "facts": self._facts(known),
            "moves": self._moves(known) if seat == self.to_move() else [],
            "speech": self.phase == "talk",
        }

    def speak(self, words: str) -> None:
        if self.phase != "talk":
            raise out_of_turn()
        when = f"quest {len(self.history.quests) + 1}, proposal {self.history.attempt}"
        line = f"Player {self._waiting[0]} ({when}): {quoted(words)}"
        self.messages = (*self.messages, line)[-MAX_MESSAGES:]

    def advance(self, action: int) -> Mapping[str, float]:
        self.sealed[self._waiting.pop(0)] = action
        if self._waiting:
            return {}
        match self.phase:
            case "propose":
                self.team = TEAMS[self.history.team_size][action]
                self._open("talk" if self._talk else "vote", self._from_leader())
            case "talk":
                self._open("vote", self._from_leader())
            case "vote":
                self._count_votes()
            case "quest":
                return self._count_cards()
            case _:
                found = self.roles[action] == "merlin"
                verdict = "is Merlin" if found else "is not Merlin"
                return self._finish(found, f"The Assassin named player {action}, who {verdict}")
        return {}

    def greedy(self, rng: Random) -> int:
        """The standard bot for the role of the seat to move."""
        known = self._knowledge(self.agent_selection)
        match self.phase:
            case "propose":
                return TEAMS[self.history.team_size].index(bots.propose(known, rng))
            case "vote":
                return int(bots.approves(known, self.team))
            case "quest":
                return int(bots.fails(known, self.team))
            case "assassinate":
                return bots.target(known, rng)
            case _:
                return 0

    def encode(self, seat: str) -> Sequence[float]:
        known, history = self._knowledge(seat), self.history
        failed, passed = sum(history.failed, ()), sum(history.passed, ())
        groups = ((known.player,), known.known_evil, self.team, failed, passed)
        flags = [player in group for group in groups for player in PLAYERS]
        return [*flags, len(history.passed), len(history.failed), history.attempt]

    def _open(self, phase: Phase, players: Sequence[int]) -> None:
        """Start a phase. Its choices stay sealed until all of `players` have made theirs."""
        self.phase = phase
        self._waiting = list(players)
        self.sealed: dict[int, int] = {}

    def _from_leader(self) -> list[int]:
        return [(self.leader + offset) % len(PLAYERS) for offset in PLAYERS]

    def _count_votes(self) -> None:
        self._approvers = tuple(player for player in PLAYERS if self.sealed[player])
        if len(self._approvers) >= 3 or self.history.attempt == LAST_PROPOSAL:
            self._open("quest", self.team)
        else:
            self._settle_proposal(fails=None)

    def _count_cards(self) -> Mapping[str, float]:
        self._settle_proposal(fails=sum(self.sealed.values()))
        if len(self.history.failed) == 3:
            return self._finish(True, "Three quests failed")
        if len(self.history.passed) == 3:
            self._open("assassinate", [self.roles.index("assassin")])
        return {}

    def _settle_proposal(self, fails: int | None) -> None:
        proposal = Proposal(self.leader, self.team, self._approvers, fails)
        self.history = History((*self.history.proposals, proposal))
        self.leader, self.team = self._from_leader()[1], ()
        self._open("propose", [self.leader])

    def _finish(self, evil_wins: bool, reason: str) -> Mapping[str, float]:
        self._ending = f"{reason}. {'Evil' if evil_wins else 'Good'} wins."
        self._open("over", [])
        return {
            seat: 1.0
            for seat, role in zip(SEATS, self.roles, strict=True)
            if (role in EVIL_ROLES) == evil_wins
        }

    def _knowledge(self, seat: str) -> Knowledge:
        player = SEATS.index(seat)
        role = self.roles[player]
        evil = tuple(other for other in PLAYERS if self.roles[other] in EVIL_ROLES)
        return Knowledge(player, role, () if role == "servant" else evil, self.history)

    def _facts(self, known: Knowledge) -> Facts:
        facts: Facts = {
            "side": known.side,
            "role": known.role,
            "phase": self.phase,
            "successes": len(self.history.passed),
            "failures": len(self.history.failed),
            "proposal": self.history.attempt,
        }
        if self.team:
            facts |= {f"team_{name}": fact for name, fact in _team_facts(known, self.team).items()}
        return facts

    def _moves(self, known: Knowledge) -> list[MoveInfo]:
        match self.phase:
            case "propose":
                return [
                    self._move(
                        action,
                        f"Propose players {listed(team)}",
                        {"team": "_".join(f"p{player}" for player in team)},
                        _team_facts(known, team),
                    )
                    for action, team in enumerate(TEAMS[self.history.team_size])
                ]
            case "vote":
                return [
                    {"action": 0, "text": "Reject the team", "facts": {"approve": False}},
                    {"action": 1, "text": "Approve the team", "facts": {"approve": True}},
                ]
            case "quest":
                cards: list[MoveInfo] = [
                    {"action": 0, "text": "Play a pass card", "facts": {"fail": False}},
                    {"action": 1, "text": "Play a fail card", "facts": {"fail": True}},
                ]
                return cards if known.side == "evil" else cards[:1]
            case "assassinate":
                return [
                    self._move(
                        player,
                        f"Name player {player} as Merlin",
                        {"target": player},
                        _target_facts(known, player),
                    )
                    for player in PLAYERS
                    if player != known.player
                ]
            case _:
                return [{"action": 0, "text": "Speak to the table", "facts": {}}]

    def _move(self, action: int, text: str, parameters: Facts, derived: Facts) -> MoveInfo:
        facts = derived | parameters if self._full_facts else parameters
        return {"action": action, "text": text, "facts": facts}

    def _text(self, known: Knowledge) -> str:
        history = self.history
        lines = [f"You are player {known.player}: {known.role.title()}, on the {known.side} side."]
        if known.shown:
            lines.append(f"The evil players are {listed(known.shown)}.")
        lines.append(history.text)
        if self.messages:
            lines += ["Table talk:", *self.messages]
        lines.append(f"Quests: {len(history.passed)} succeeded, {len(history.failed)} failed.")
        return "\n".join([*lines, self._situation()])

    def _situation(self) -> str:
        if self.phase == "over":
            return self._ending
        if self.phase == "assassinate":
            return "The Assassin now names Merlin."
        history = self.history
        now = f"Quest {len(history.quests) + 1}, proposal {history.attempt} of {LAST_PROPOSAL}:"
        if self.phase == "propose":
            return f"{now} player {self.leader} now proposes a team of {history.team_size}."
        task = {
            "talk": "Everyone now speaks, then votes.",
            "vote": "Everyone now votes.",
            "quest": f"For: {listed(self._approvers)}. The team now plays its cards.",
        }
        return f"{now} player {self.leader} proposed {listed(self.team)}. {task[self.phase]}"


def _team_facts(known: Knowledge, team: Team) -> Facts:
    members = set(team)
    return {
        "known_evil": len(members & known.known_evil),
        "on_failed": len(members.intersection(sum(known.history.failed, ()))),
        "on_passed": len(members.intersection(sum(known.history.passed, ()))),
        "includes_self": known.player in members,
    }


def _target_facts(known: Knowledge, player: int) -> Facts:
    with_evil = [
        proposal
        for proposal in known.history.proposals
        if not known.known_evil.isdisjoint(proposal.team)
    ]
    return {
        "known_evil": int(player in known.known_evil),
        "evil_approved": sum(player in proposal.approvers for proposal in with_evil),
        "evil_proposed": sum(player == proposal.leader for proposal in with_evil),
    }
