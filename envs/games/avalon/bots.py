"""The standard Avalon bots, after AvalonBench. Each decides from its own seat's knowledge."""

from random import Random

from .history import PLAYERS, TEAMS, Knowledge, Team


def propose(seat: Knowledge, rng: Random) -> Team:
    if seat.role == "servant":
        return rng.choice(_preferred(seat))
    others = rng.sample(_other_good_players(seat), seat.history.team_size - 1)
    return tuple(sorted([seat.player, *others]))


def approves(seat: Knowledge, team: Team) -> bool:
    if seat.role == "servant":
        return team in _preferred(seat)
    all_good = seat.known_evil.isdisjoint(team)
    return all_good if seat.role == "merlin" else not all_good


def fails(seat: Knowledge, team: Team) -> bool:
    # With both on the quest, the Minion leaves it to the Assassin: two fails would expose them.
    return seat.role == "assassin" or (seat.role == "minion" and not seat.known_evil.issubset(team))


def target(seat: Knowledge, rng: Random) -> int:
    return rng.choice(_other_good_players(seat))


def _other_good_players(seat: Knowledge) -> list[int]:
    return [player for player in PLAYERS if player != seat.player and player not in seat.shown]


def _preferred(seat: Knowledge) -> list[Team]:
    """The teams likeliest to be all good, narrowed to those nearest the largest that succeeded."""
    clean = {
        team: sum(pair.isdisjoint(team) for pair in seat.possible_pairs)
        for team in TEAMS[seat.history.team_size]
    }
    most = max(clean.values())
    best = [team for team, count in clean.items() if count == most]
    largest: Team = max(seat.history.passed, key=len, default=())
    proven = set(largest)
    return (
        [team for team in best if proven.issuperset(team)]
        or [team for team in best if proven.issubset(team)]
        or best
    )
