"""Super Mario Bros on an emulator: one level a game, one life, right always held, seven jumps."""

import re
from collections.abc import Mapping, Sequence

from ....traces.errors import InputError
from ....traces.records import FactLevel, Facts
from ...base import Game, Info, MoveInfo, is_full
from .emulator import console, find_rom
from .ram import SCREEN_WIDTH, TILE, Screen
from .text import LEGEND, screen_lines

STEPS = 500
STARTS = 11
JUMPS = range(7)
FAR = SCREEN_WIDTH

RULES = f"""\
Super Mario Bros, one level with one life. Right is always held, and you choose only how to jump. \
Jump 0 walks on for one tick, about 7 pixels at full speed. Jumps 1 to 6 hold the button for that \
many ticks, so a larger one goes higher and further, and the move lasts until Mario has landed \
and run on for about two ticks. At full speed on flat ground they rise 36, 46, 54, 61, 65 and 68 \
pixels, land 40, 50, 57, 64, 70 and 77 further on, and end after 56, 70, 77, 84, 84 and 91. \
They fly for about 6, 7, 8, 9, 10 and 11 ticks. From speed 4 they land 32, 41, 50, 57, 64 and \
69 further on, and from a standstill 15, 22, 31, 38, 45 and 50. At both speeds they rise 33, 44, \
52, 58, 62 and 64. On the ground Mario gains 1 of speed a tick, up to 7. He cannot start a jump \
while airborne. Solid tiles stop him, from the side and from below.
Mario dies if he falls into a pit, if time runs out, or if an enemy or a hammer touches him, \
unless he comes down on an enemy that can be stomped, and bounces off. Piranha plants, spinies, \
fire and Bowser cannot be stomped. A stomped koopa or beetle becomes a still shell, which slides \
when touched and then hurts as an enemy does. A mushroom makes Mario big, and a hit then only \
makes him small again. Mario and a walking enemy are {TILE} wide, and small Mario is {TILE} tall. \
He touches a goomba when their x differ by 10 or less and their heights by about 12 or less. \
Walking enemies go 2.5 pixels a tick. A piranha plant is 24 tall, and rises out of its pipe and \
sinks back. The score is Mario's final x. The game ends on death, at the end of the level, or \
after {STEPS} moves.
State facts are in pixels, and a tile is {TILE}: x; height of Mario's feet above the ground; \
pipe_distance, pit_distance, stairs_distance and enemy_distance, from Mario's front to the next \
one on screen, or {FAR} if there is none; pipe_height and stairs_height above the ground; \
pit_width; enemies counts those ahead on screen. Stairs are any stack of blocks higher than \
Mario's feet. In a game of several levels, level names this one.
Move fact: jump.
{LEGEND}"""


class Mario(Game):
    """An action is a jump level. No move has a preview, so both levels of facts are the same."""

    metadata = {
        "name": "mario",
        "rules": RULES,
        "shows_all": True,
        "render_modes": ["ansi"],
        "starts": STARTS,
        "step_cost": 350,
        "version": 2,
    }

    def __init__(self, facts: FactLevel = "full", level: str = "1-1", rom: str | None = None):
        super().__init__(actions=len(JUMPS), features=10)
        is_full(facts)
        self._levels = _read_levels(str(level))
        if len(self._levels) > 1:
            starts = STARTS * len(self._levels)
            self.metadata = self.metadata | {"starts": starts, "breakdown": ["level"]}
        self._rom = find_rom(None if rom is None else str(rom))

    def begin(self, seed: int) -> None:
        lap, index = divmod(seed, len(self._levels))
        self._level = self._levels[index]
        world, stage = map(int, self._level.split("-"))
        self._point = console(self._rom).start(world, stage, lap % STARTS)
        self.moves_left = STEPS

    @property
    def screen(self) -> Screen:
        return self._point.screen

    def to_move(self) -> str | None:
        return "player" if self.moves_left and self.screen.fate == "playing" else None

    def describe(self, seat: str) -> Info:
        screen = self.screen
        heading = f"World {self._level}. Time: {screen.time}. Moves left: {self.moves_left}."
        info: Info = {
            "text": "\n".join([heading, *screen_lines(screen)]),
            "facts": dict(_measures(screen)),
            "moves": [_move(jump) for jump in JUMPS] if self.to_move() else [],
        }
        if len(self._levels) > 1:
            info["facts"]["level"] = self._level
        if not info["moves"]:
            info["score"] = screen.x
        return info

    def advance(self, action: int) -> Mapping[str, float]:
        before = self.screen.x
        self._point = console(self._rom).jump(self._point.state, action)
        self.moves_left -= 1
        return {"player": self.screen.x - before}

    def encode(self, seat: str) -> Sequence[float]:
        return list(_measures(self.screen).values())


def _read_levels(option: str) -> tuple[str, ...]:
    """The levels that the option lists, such as ("1-1", "2-1")."""
    levels: list[str] = []
    for entry in option.split(","):
        if not (parts := re.fullmatch(r"\s*([1-8])\s*-\s*([1-4])\s*", entry)):
            raise InputError(
                f"Mario has no level {entry.strip()!r}. Give a world from 1 to 8 and a stage from "
                "1 to 4, as in --option level=1-2, or several, as in --option level=1-1,2-1,3-1."
            )
        if (level := f"{parts[1]}-{parts[2]}") in levels:
            raise InputError(f"Mario's level {level} is listed twice. Name each level once.")
        levels.append(level)
    return tuple(levels)


def _move(jump: int) -> MoveInfo:
    facts: Facts = {"jump": jump}
    return {"action": jump, "text": f"jump {jump}" if jump else "jump 0 (walk)", "facts": facts}


def _measures(screen: Screen) -> dict[str, int]:
    measures = {"x": screen.x, "height": screen.height}
    for name, dimension, obstacle in (
        ("pipe", "height", screen.pipe()),
        ("pit", "width", screen.pit()),
        ("stairs", "height", screen.stairs()),
    ):
        measures[f"{name}_distance"] = screen.gap(obstacle.x) if obstacle else FAR
        measures[f"{name}_{dimension}"] = obstacle.size if obstacle else 0
    enemies = screen.enemies()
    measures["enemy_distance"] = screen.gap(enemies[0].x) if enemies else FAR
    measures["enemies"] = len(enemies)
    return measures
