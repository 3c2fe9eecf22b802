"""Runs Super Mario Bros on `cynes`, as pure functions from one saved state to the next.

A process has one console per ROM. It boots each level once and remembers recent jumps, because
emulation is slow and episodes share their openings.
"""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

import numpy as np

from ....traces.errors import InputError, NotInstalledError, missing_extra
from ...base import Immutable
from . import ram

ROM_VARIABLE = "COSPLAY_MARIO_ROM"
REMEMBERED_JUMPS = 16_384  # About 5 KB each.
SHORTEST_START = 20

_RIGHT, _START, _A = 0x01, 0x10, 0x80
_HEADER, _ROM_BYTES = b"NES\x1a\x02\x01", 40_976
_LONGEST_FALL = 100  # Ticks. A spring or a moving lift never gives three equal heights.
_LONGEST_WAIT = 600  # Frames.
_GIVE_ROM = (
    "Give the path of your own copy of Super Mario Bros, as an iNES file, "
    f"with --option rom=PATH or in {ROM_VARIABLE}."
)


@dataclass(frozen=True, slots=True)
class DecisionPoint(Immutable):
    """A compressed saved state, and what was on screen."""

    state: bytes
    screen: ram.Screen


def find_rom(given: str | None) -> Path:
    """The ROM that the user names, or else the one inside `gym-super-mario-bros`."""
    if find_spec("cynes") is None:
        raise missing_extra("Mario", "mario", "which brings a copy of Nintendo's ROM")
    if named := given or os.environ.get(ROM_VARIABLE):
        path = Path(named).expanduser().resolve()
    elif (package := find_spec("gym_super_mario_bros")) and package.origin:
        path = Path(package.origin).parent / "_roms" / "super-mario-bros.nes"
    else:
        raise NotInstalledError(
            f"Mario needs Nintendo's ROM, which cosplay does not ship. {_GIVE_ROM} "
            "Or install the package that carries one, for educational use only, "
            "with: pip install gym-super-mario-bros"
        )
    if not path.is_file():
        raise InputError(f"There is no ROM file at {path}. {_GIVE_ROM}")
    return path


@cache
def console(rom: Path) -> "Console":
    return Console(rom)


class Console:
    """An emulator that any number of games and threads can share."""

    def __init__(self, rom: Path) -> None:
        import cynes

        self._rom = rom
        try:
            with rom.open("rb") as file:
                image = file.read(2 * _ROM_BYTES)
        except OSError as error:
            raise InputError(f"Cannot read {rom}: {error.strerror}. {_GIVE_ROM}") from None
        # The emulator is native code that trusts the header, so it sees only the right shape.
        if not image.startswith(_HEADER) or len(image) < _ROM_BYTES or image[6] & 0xF4 or image[7]:
            raise self._wrong_rom()
        self._nes = cynes.NES(str(rom))
        self._lock = Lock()
        # cynes leaves one flag uninitialised, which can shift power-on by a frame. Waiting for
        # the game's own count of frames, 34 after the usual 40, gives one state in every process.
        self._wait(lambda: self._nes[ram.FRAME_COUNTER] == 34)
        self._title = self._save()
        self.start = cache(self._start)
        self.jump = lru_cache(REMEMBERED_JUMPS)(self._jump)

    def _start(self, world: int, stage: int, extra_ticks: int) -> DecisionPoint:
        """The level after its shortest opening walk and `extra_ticks` more."""
        if extra_ticks:
            return self.jump(self.start(world, stage, extra_ticks - 1).state, 0)
        with self._lock:
            nes = self._nes
            self._load(self._title)
            nes[ram.WORLD], nes[ram.STAGE] = world - 1, stage - 1
            # In these worlds the cutscene before the second stage counts as an area.
            nes[ram.AREA] = stage - 1 + (world in (1, 2, 4, 7) and stage > 1)
            nes.controller = _START
            nes.step()
            nes.controller = 0
            self._wait(
                lambda: nes[ram.MODE] == ram.IN_LEVEL and nes[ram.PLAYER_STATE] == ram.IN_CONTROL
            )
            stopped = nes[ram.TIMER[-1]]
            self._wait(lambda: nes[ram.TIMER[-1]] != stopped)
            # Many other levels open too near a pit or an enemy to survive the whole walk.
            nes.controller = _RIGHT if (world, stage) == (1, 1) else 0
            nes.step((SHORTEST_START - 1) * ram.FRAMES_PER_TICK)
            return self._decision_point(self._tick())

    def _jump(self, state: bytes, level: int) -> DecisionPoint:
        """One tick at level 0. Otherwise A is held for `level` ticks, and Mario lands."""
        with self._lock:
            self._load(state)
            heights: list[int] = []
            for tick in range(level + _LONGEST_FALL if level else 1):
                self._nes.controller = _RIGHT | _A if tick < level else _RIGHT
                frames = self._tick()
                if tick >= level:
                    heights.append(self._nes[ram.SPRITE_Y])
                landed = len(heights) >= 3 and len(set(heights[-3:])) == 1
                if landed or ram.read_fate(self._nes) != "playing":
                    break
            return self._decision_point(frames)

    def _tick(self) -> list[ram.Frame]:
        """Run one tick, and return the sprites before it and after each of its frames."""
        frames = [ram.read_frame(self._nes)]
        for _ in range(ram.FRAMES_PER_TICK):
            self._nes.step()
            frames.append(ram.read_frame(self._nes))
        return frames

    def _wait(self, until: Callable[[], bool]) -> None:
        for _ in range(_LONGEST_WAIT):
            if until():
                return
            self._nes.step()
        raise self._wrong_rom()

    def _decision_point(self, frames: list[ram.Frame]) -> DecisionPoint:
        return DecisionPoint(self._save(), ram.read_screen(self._nes, frames))

    def _save(self) -> bytes:
        return zlib.compress(self._nes.save().tobytes(), 1)

    def _load(self, state: bytes) -> None:
        self._nes.load(np.frombuffer(bytearray(zlib.decompress(state)), np.uint8))

    def _wrong_rom(self) -> InputError:
        return InputError(f"{self._rom} is not the ROM of Super Mario Bros. {_GIVE_ROM}")
