"""`origins.json`: what a folder's episodes were played by, beyond what its settings say.

Saved work is used again only if its game, agent and models can be shown to be today's. The digests
are taken before anything is played, and again afterwards. A node that counts its calls changes its
own digest, so an object is the same if it is as this folder last found it or as it last left it.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeAlias

from ..envs.registry import sources_of_game
from ..envs.sources import Sources, digest, digest_of, digests_of, sources_of
from ..envs.table import Table, first_table, replays
from ..envs.user_files import edition, file_of, own_edition
from ..llm import adapters
from ..llm.langchain_model import require_object
from ..llm.names import weights_of
from ..traces.errors import DamagedError, InputError
from ..traces.folder import RunFolder
from ..traces.records import Episode
from ..traces.storage import load, save
from .config.resolving import parts_of
from .config.settings import Settings
from .fingerprints import UNREADABLE, address_of, graph_digests, model_digest
from .play.jobs import Player
from .progress import Progress
from .reports import latest_first
from .restarting import has_answered

Parts: TypeAlias = dict[str, str]
"""Digests, by names that a message can use. Each name starts with one of the following."""
GAME, AGENT, MODEL, ADDRESS = "the game's ", "the agent's ", "the model of ", "the address of "

_MODEL_FILES = {".bin", ".gguf", ".jinja", ".json", ".model", ".py", ".safetensors", ".txt"}


@dataclass(frozen=True, slots=True)
class Origin:
    """Of one game's episodes. The editions are those that results show.

    `left` has the digests of Python objects as the last sitting left them, and `finished` says
    whether that sitting came to its end.
    """

    game: str
    game_edition: str | None
    agent_edition: str | None
    parts: Parts
    left: Parts
    finished: bool = False


def origins_file(folder: RunFolder) -> Path:
    return folder.path / "origins.json"


def origin_of(folder: RunFolder, settings: Settings) -> Origin:
    """In a folder that is open."""
    return next(origin for origin in _saved(folder) if origin.game == settings.game)


def current(configs: Sequence[Settings], folder: RunFolder | None) -> list[Origin]:
    """Today's origins. A part that counts as the same keeps the digest that the folder knows."""
    weights, saved = cache(_weights_digest), _saved(folder) if folder else []
    origins = []
    for index, settings in enumerate(configs):
        parts = _game_parts(settings) | _agent_file_parts(settings) | _object_parts(settings)
        for account, part in parts_of(settings).items():
            require_object(part.model)
            if part.base_url:
                parts[ADDRESS + account] = digest(part.base_url)
            elif files := _weights_files(part.model):
                parts[MODEL + account] = weights(files)
        today = dict(parts)
        for old in saved[index : index + 1]:
            as_left = {name for name in parts if parts[name] == old.left.get(name)}
            parts = {name: parts[name] for name in parts.keys() - as_left}
            parts |= {name: old.parts[name] for name in old.parts.keys() & as_left}
        parts = dict(sorted(parts.items()))
        left = dict(today.items() - parts.items())
        agent = settings.agent
        own = {name: parts[name] for name in parts if name.startswith(AGENT)}
        named = edition(agent) if isinstance(agent, str) else digest(own)[:16]
        origins.append(Origin(settings.game, edition(settings.game), named, parts, left))
    return origins


@contextmanager
def recording(
    folder: RunFolder, configs: Sequence[Settings], origins: Sequence[Origin], progress: Progress
) -> Iterator[None]:
    """Keep the origins in the folder for a sitting.

    A server that moved while the work was unfinished is taken to serve the same model. Once the
    work is finished, another address can only be a question about what is served there.
    """
    origins = list(origins)
    for index, old in enumerate(_saved(folder)[: len(origins)]):
        new = origins[index]
        kept = {n: d for n, d in old.parts.items() if n.startswith(ADDRESS) and n in new.parts}
        moved = {name: new.parts[name] for name in kept if new.parts[name] != kept[name]}
        if moved and not old.finished:
            if has_answered(folder):
                progress.warn(
                    "A model has a new address, and is taken to be the same. If another model "
                    "is served there, stop and name another folder."
                )
            origins[index] = replace(new, parts=new.parts | kept, left=new.left | moved)
    save(origins_file(folder), origins, list[Origin])
    finished = False
    try:
        yield
        finished = True
    finally:
        ended = [
            replace(origin, left=origin.left | _object_parts(settings), finished=finished)
            for origin, settings in zip(origins, configs, strict=True)
        ]
        save(origins_file(folder), ended, list[Origin])


def require_same(folder: RunFolder, settings: Settings, now: Origin, stored: str | None) -> None:
    """Refuse to go on with a run whose rounds were played by something else.

    A run without origins has at most `stored`, the digest of its game's own file.
    """
    if saved := _saved(folder):
        was = saved[0].parts
        names = sorted(n for n in was.keys() | now.parts.keys() if not n.startswith(ADDRESS))
        changed = [
            name
            for name in names
            if was.get(name) != now.parts.get(name)
            and (not name.startswith(MODEL) or has_answered(folder, role=name.removeprefix(MODEL)))
        ]
        if not changed:
            return
        name = next((name for name in changed if name in was and name in now.parts), changed[0])
        if UNREADABLE in now.parts.get(name, ""):
            cause = f"{name} holds an object that cannot be pickled, so it may have changed"
        else:
            cause = f"{name} has changed"
        way = f" If the change cannot affect play, delete {origins_file(folder)} and resume."
    elif stored not in (None, own_edition(settings.game)):
        cause, way = f"{GAME}file has changed", ""
    elif not _plays_alike(settings, sorted(folder.path.glob("episodes/*-validate/[!.]*"))):
        cause, way = "the game no longer plays its saved episodes as it did", ""
    else:
        return
    last = next(latest_first(folder), None)
    bank = (
        f", with --bank {folder.bank(last.bank)} to keep its skills" if last and last.bank else ""
    )
    raise InputError(
        f"{folder.path} cannot be resumed, because {cause} since it last ran. "
        f"Undo the change, or name another folder{bank}.{way}"
    )


def batch_for(folder: RunFolder, settings: Settings, name: str, *players: Player) -> str:
    """A batch whose saved episodes, if any, were played by exactly this game and these players.

    `name` is a short digest of the game's own file, the agent's own file and the prompts.
    `batches.json` holds a full digest of everything else that played in each batch. If that is not
    today's, today's digest is added to the name.
    """
    groups: tuple[str, ...] = (GAME,)
    if any(player.uses_model for player in players):
        groups += (MODEL, ADDRESS)
    if any(player.kind == "cosplay" for player in players):
        groups += (AGENT,)
    parts, player = origin_of(folder, settings).parts, players[0]
    identity = digest(
        [(part, parts[part]) for part in sorted(parts) if part.startswith(groups)],
        sorted((role, adapters.digest(path)) for role, path in player.adapters.items()),
        (player.bank.canonical(), player.guard, player.memory),
    )
    index = folder.path / "batches.json"
    owners = load(index, dict[str, str]) if index.exists() else {}
    saved = sorted(folder.episode(name, 0).parent.glob("[!.]*"))
    if name not in owners or not saved:
        owners[name] = identity if not saved or _is_todays(settings, saved, groups) else ""
        save(index, owners, dict[str, str])
    return name if owners[name] == identity else f"{name}-{identity[:16]}"


def _is_todays(settings: Settings, saved: Sequence[Path], groups: tuple[str, ...]) -> bool:
    """Whether a batch that has no owner on record can be shown to be today's."""
    if any(name.startswith(groups) for name in _object_parts(settings)):
        return False
    if MODEL not in groups:  # It costs nothing to play again.
        return not digests_of(sources_of_game(settings.spec))
    files = [file for part in parts_of(settings).values() for file in _weights_files(part.model)]
    if AGENT in groups:
        agent = _agent_sources(settings)
        files += [*agent.modules.values(), *agent.data.values()]
    begun = min(path.stat().st_mtime for path in saved)
    return all(file.stat().st_mtime <= begun for file in files) and _plays_alike(settings, saved)


def _plays_alike(settings: Settings, saved: Sequence[Path]) -> bool:
    """Whether today's game leads the saved episodes' turns to the same states and scores.

    That need not be tried if the rest of the game is files that nothing has touched since.
    """
    game = sources_of_game(settings.spec)
    begun = min((path.stat().st_mtime for path in saved), default=math.inf)
    files = [*game.modules.values(), *game.data.values()]
    if not game.packages and not game.variables and all(f.stat().st_ctime < begun for f in files):
        return True
    for path in (path for path in saved if path.suffix == ".gz"):
        try:
            episode = replace(load(path, Episode), game=settings.spec)
        except DamagedError:
            continue
        if not episode.error and not (replays(episode) and _scores_alike(episode)):
            return False
    return True


def _scores_alike(episode: Episode) -> bool:
    try:
        table = Table(episode.game, episode.seed, episode.turns)
    except Exception:  # noqa: BLE001 (in another game, the turns may be illegal)
        return False
    return table.over and table.score(episode.seat) == episode.score


def _saved(folder: RunFolder) -> list[Origin]:
    path = origins_file(folder)
    return load(path, list[Origin]) if path.exists() else []


def _game_parts(settings: Settings) -> Parts:
    own = own_edition(settings.game)
    parts = {"file": own} if own else {"version": first_table(settings.spec).traits.version}
    return _within(GAME, parts | digests_of(sources_of_game(settings.spec)))


def _agent_file_parts(settings: Settings) -> Parts:
    own = own_edition(settings.agent) if isinstance(settings.agent, str) else None
    return _within(AGENT, {"file": own} | digests_of(_agent_sources(settings))) if own else {}


def _agent_sources(settings: Settings) -> Sources:
    file = file_of(settings.agent) if isinstance(settings.agent, str) else None
    return sources_of(file.read_bytes(), file.parent) if file else Sources()


def _object_parts(settings: Settings) -> Parts:
    agent = settings.agent
    parts = {} if isinstance(agent, str) else _within(AGENT, graph_digests(agent))
    for account, part in parts_of(settings).items():
        if part.model and not isinstance(part.model, str):
            parts[MODEL + account] = model_digest(part.model)
            parts[ADDRESS + account] = address_of(part.model)
    return parts


def _weights_files(model: object) -> tuple[Path, ...]:
    """Those of a model that is a folder on this machine."""
    files = Path(name).expanduser().glob("*") if (name := weights_of(model)) else ()
    return tuple(sorted(f for f in files if f.suffix in _MODEL_FILES and f.is_file()))


def _weights_digest(files: tuple[Path, ...]) -> str:
    with ThreadPoolExecutor() as threads:  # Shards are read side by side.
        return digest([file.name for file in files], [*threads.map(digest_of, files)])


def _within(group: str, parts: Parts) -> Parts:
    return {group + name: parts[name] for name in sorted(parts)}
