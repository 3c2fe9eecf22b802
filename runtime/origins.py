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

from ..envs.sources import digest, digest_of
from ..envs.table import Table, first_table, replays
from ..envs.user_files import edition, own_edition, sources_of_file
from ..llm import adapters
from ..llm.langchain_model import require_object
from ..llm.names import weights_of
from ..traces.errors import DamagedError, InputError
from ..traces.folder import RunFolder
from ..traces.records import Episode
from ..traces.storage import load, save
from .config.resolving import parts_of
from .config.settings import Settings
from .fingerprints import UNREADABLE, fingerprint, graph_parts, model_settings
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
    """What played one game's episodes. The editions are the short digests that results show.

    `parts` are the digests by which the saved work is known, and `left` are those that the last
    job in the folder ended with. `finished` says whether that job ran to its end.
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
    """The game's origin, in a folder that is being recorded."""
    return next(origin for origin in _saved(folder) if origin.game == settings.game)


def current(configs: Sequence[Settings], folder: RunFolder | None) -> list[Origin]:
    """Today's origins. A part that counts as the same keeps the digest that the folder knows."""
    weights, saved = cache(_weights_digest), _saved(folder) if folder else []
    origins = []
    for index, settings in enumerate(configs):
        today = _file_parts(settings) | _object_parts(settings)
        for account, part in parts_of(settings).items():
            require_object(part.model)
            if part.base_url:
                today[ADDRESS + account] = digest(part.base_url)
            elif files := _weights_files(part.model):
                today[MODEL + account] = weights(files)
        parts = dict(sorted(today.items()))
        for old in saved[index : index + 1]:
            parts |= {name: old.parts[name] for name, _ in today.items() & old.left.items()}
        own = [parts[name] for name in parts if name.startswith(AGENT)]
        agent = edition(settings.agent) if isinstance(settings.agent, str) else digest(own)[:16]
        origins.append(Origin(settings.game, edition(settings.game), agent, parts, today))
    return origins


@contextmanager
def recording(
    folder: RunFolder, configs: Sequence[Settings], origins: Sequence[Origin], progress: Progress
) -> Iterator[None]:
    """Save the origins in the folder before a job, and again when the job ends.

    A server that moved while the work was unfinished is taken to serve the same model. Once the
    work is finished, another address can only be a question about what is served there.
    """
    origins = list(origins)
    for index, (old, new) in enumerate(zip(_saved(folder), origins, strict=False)):
        kept = {n: d for n, d in old.parts.items() if n.startswith(ADDRESS) and n in new.parts}
        if not old.finished and new.parts | kept != new.parts:
            origins[index] = replace(new, parts=new.parts | kept)
            if has_answered(folder):
                progress.warn(
                    "A model has a new address, and is taken to be the same. If another model "
                    "is served there, stop and name another folder."
                )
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
    cause, way = "", ""
    if saved := _saved(folder):
        cause = _change(folder, saved[0].parts, now.parts)
        way = f" If the change cannot affect play, delete {origins_file(folder)} and resume."
    elif stored not in (None, own_edition(settings.game)):
        cause = f"{GAME}file has changed"
    elif not _plays_alike(settings, sorted(folder.path.glob("episodes/*-validate/[!.]*"))):
        cause = "the game no longer plays its saved episodes as it did"
    if not cause:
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
    """Name a batch whose saved episodes, if any, are of exactly this game and these players.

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


def _change(folder: RunFolder, was: Parts, now: Parts) -> str:
    """Say which part has changed, if any. A model that never answered may be replaced."""
    for name in [*(name for name in now if name in was), *sorted(was.keys() ^ now.keys())]:
        if was.get(name) == now.get(name) or name.startswith(ADDRESS):
            continue
        if name.startswith(MODEL) and not has_answered(folder, role=name.removeprefix(MODEL)):
            continue
        if UNREADABLE in now.get(name, ""):
            return f"{name} holds an object that cannot be pickled, so it may have changed"
        return f"{name} has changed"
    return ""


def _is_todays(settings: Settings, saved: Sequence[Path], groups: tuple[str, ...]) -> bool:
    """Whether a batch from version 0.1.0, which recorded no owner, can be shown to be today's."""
    if any(name.startswith(groups) for name in _object_parts(settings)):
        return False
    if MODEL not in groups:  # It costs nothing to play again.
        return not sources_of_file(settings.game, settings.spec.options).digests()
    files = [file for part in parts_of(settings).values() for file in _weights_files(part.model)]
    if AGENT in groups and isinstance(settings.agent, str):
        agent = sources_of_file(settings.agent)
        files += [*agent.code, *agent.data]
    begun = min(path.stat().st_mtime for path in saved)
    return all(file.stat().st_mtime <= begun for file in files) and _plays_alike(settings, saved)


def _plays_alike(settings: Settings, saved: Sequence[Path]) -> bool:
    """Whether today's game leads the saved episodes' turns to the same states and scores.

    That need not be tried if the rest of the game is files that nothing has touched since.
    """
    game = sources_of_file(settings.game, settings.spec.options)
    begun = min((path.stat().st_mtime for path in saved), default=math.inf)
    touched = any(file.stat().st_ctime >= begun for file in [*game.code, *game.data])
    if not (touched or game.packages or game.variables):
        return True
    return all(_replays(settings, path) for path in saved if path.suffix == ".gz")


def _replays(settings: Settings, path: Path) -> bool:
    try:
        episode = replace(load(path, Episode), game=settings.spec)
        if episode.error:
            return True
        table = Table(episode.game, episode.seed, episode.turns)
        return table.over and table.score(episode.seat) == episode.score and replays(episode)
    except DamagedError:  # Like a failed episode, it will not be used.
        return True
    except Exception:  # noqa: BLE001 (in another game, the turns may be illegal)
        return False


def _saved(folder: RunFolder) -> list[Origin]:
    path = origins_file(folder)
    return load(path, list[Origin]) if path.exists() else []


def _file_parts(settings: Settings) -> Parts:
    game = sources_of_file(settings.game, settings.spec.options).digests()
    own = own_edition(settings.game)
    game |= {"file": own} if own else {"version": first_table(settings.spec).traits.version}
    agent: Parts = {}
    if isinstance(settings.agent, str) and (own := own_edition(settings.agent)):
        agent = {"file": own} | sources_of_file(settings.agent).digests()
    return {GAME + n: d for n, d in game.items()} | {AGENT + n: d for n, d in agent.items()}


def _object_parts(settings: Settings) -> Parts:
    graph = {} if isinstance(settings.agent, str) else graph_parts(settings.agent)
    objects = {AGENT + name: part for name, part in graph.items()}
    for account, part in parts_of(settings).items():
        if part.model and not isinstance(part.model, str):
            objects[MODEL + account] = type(part.model), model_settings(part.model, addresses=False)
            objects[ADDRESS + account] = model_settings(part.model, addresses=True)
    return {name: fingerprint(each) for name, each in objects.items()}


def _weights_files(model: object) -> tuple[Path, ...]:
    """The files of a model that is a folder on this machine."""
    files = Path(name).expanduser().glob("*") if (name := weights_of(model)) else ()
    return tuple(sorted(f for f in files if f.suffix in _MODEL_FILES and f.is_file()))


def _weights_digest(files: tuple[Path, ...]) -> str:
    with ThreadPoolExecutor() as threads:  # Shards are read side by side.
        return digest([file.name for file in files], [*threads.map(digest_of, files)])
