"""Tetris, one piece a step. A chosen placement is carried out by key presses under gravity."""

from collections.abc import Mapping, Sequence
from random import Random

from ....traces.records import FactLevel, Facts
from ...base import Game, Info, MoveInfo, is_full
from . import board
from .board import COLUMNS, ROWS, SHAPES, Placement

STEPS, MENU, PREVIEWS, POINTS_PER_LINE = 200, 25, 4, 10

_PIECES = "\n".join(f"{piece}: {'  '.join(board.pictures(piece))}" for piece in SHAPES)
RULES = f"""\
Tetris on 10 columns (0 to 9 from the left) and 20 rows. Each move places the current piece. \
A piece scores 1 point, and each full row scores 10 and is removed. The game ends after 200 \
moves, or when a new piece overlaps the stack. Pieces come in shuffled bags of all seven. \
The board shows the stack, with # for a filled cell. A piece falls while it is turned and \
shifted, so on a tall stack it can lock short of the chosen place.
Each piece in its orientations, from 0, as rows from the top with slashes between:
{_PIECES}
State facts: height is that of the tallest column; holes are empty cells under a filled cell; \
bumpiness is the summed difference in height between neighbouring columns."""
MOVE_FACTS: dict[FactLevel, str] = {
    "full": """\
Move facts, measured before full rows are removed: holes_added; lines completed; \
bumpiness_change; landing_height, the rows below the piece's lowest cell; height_after; \
orientation, in clockwise quarter turns; column of the piece's leftmost cell.""",
    "paper": """\
Move facts, measured before full rows are removed: holes_added; lines completed; height_after; \
orientation, in clockwise quarter turns; column of the piece's leftmost cell.""",
}


class Tetris(Game):
    """The action for a placement is `10 * orientation + column`."""

    metadata = {
        "name": "tetris",
        "shows_all": True,
        "render_modes": ["ansi"],
    }

    def __init__(self, facts: FactLevel = "full") -> None:
        super().__init__(actions=4 * COLUMNS, features=ROWS * COLUMNS + 1 + PREVIEWS)
        self._full_facts = is_full(facts)
        self.metadata = self.metadata | {"rules": f"{RULES}\n{MOVE_FACTS[facts]}"}

    def begin(self, seed: int) -> None:
        self.reseed(seed)
        self.stack = board.EMPTY
        self.moves_left = STEPS
        self._bag = ""
        self.queue = "".join(self._draw() for _ in range(1 + PREVIEWS))

    def reseed(self, seed: int) -> None:
        # The bag has no order until a piece is drawn, so the generator is all that is hidden.
        self._rng = Random(seed)

    def to_move(self) -> str | None:
        return "player" if self.moves_left and not self._topped_out() else None

    def describe(self, seat: str) -> Info:
        piece, skyline = self.queue[0], board.heights(self.stack)
        return {
            "text": (
                f"{board.picture(self.stack)}\n"
                f"Piece: {piece}. Next: {' '.join(self.queue[1:])}. Moves left: {self.moves_left}."
            ),
            "facts": {
                "piece": piece,
                "height": max(skyline),
                "holes": board.holes(self.stack),
                "bumpiness": board.bumpiness(skyline),
            },
            "moves": [self._move(entry) for entry in self._menu()] if self.to_move() else [],
        }

    def advance(self, action: int) -> Mapping[str, float]:
        turns, column = divmod(action, COLUMNS)
        shift = column - SHAPES[self.queue[0]][turns].x
        presses = [(1, 0)] * turns + [(0, 1 if shift > 0 else -1)] * abs(shift)
        self.moves_left -= 1

        points = orientation = right = down = 0
        for turn, slide in presses:
            shapes = SHAPES[self.queue[0]]
            wanted = shapes[(orientation + turn) % 4]
            if board.fits(self.stack, wanted, wanted.x + right + slide, wanted.y - down):
                orientation, right = (orientation + turn) % 4, right + slide
            shape = shapes[orientation]
            if board.fits(self.stack, shape, shape.x + right, shape.y - down - 1):
                down += 1
                continue
            # The piece locks early, and the remaining presses act on the next one.
            points += self._hard_drop(orientation, right, down)
            if self._topped_out():
                return {"player": points}
            orientation = right = down = 0
        return {"player": points + self._hard_drop(orientation, right, down)}

    def greedy(self, rng: Random) -> int:
        """The first entry of the menu."""
        action: int = self.infos["player"]["moves"][0]["action"]
        return action

    def encode(self, seat: str) -> Sequence[float]:
        cells = [column >> y & 1 for y in range(ROWS) for column in self.stack]
        return cells + [list(SHAPES).index(piece) for piece in self.queue]

    def _menu(self) -> list[Placement]:
        return sorted(
            board.placements(self.stack, self.queue[0]),
            key=lambda entry: (-entry.lines, entry.holes_added, entry.height_after),
        )[:MENU]

    def _move(self, placement: Placement) -> MoveInfo:
        holes_added, lines, bumps, landing_height, height_after, orientation, column = placement
        facts: Facts = {
            "holes_added": holes_added,
            "lines": lines,
            "bumpiness_change": bumps,
            "landing_height": landing_height,
            "height_after": height_after,
            "orientation": orientation,
            "column": column,
        }
        if not self._full_facts:
            del facts["bumpiness_change"], facts["landing_height"]
        return {
            "action": orientation * COLUMNS + column,
            "text": f"{self.queue[0]} orientation {orientation} at column {column}",
            "facts": facts,
        }

    def _hard_drop(self, orientation: int, right: int, down: int) -> int:
        """Drop the piece from this offset to its spawn position, and return the points."""
        shape = SHAPES[self.queue[0]][orientation]
        x = shape.x + right
        y = board.drop(self.stack, shape, x, shape.y - down)
        self.stack, lines = board.lock(self.stack, shape, x, y)
        self.queue = self.queue[1:] + self._draw()
        return 1 + POINTS_PER_LINE * lines

    def _draw(self) -> str:
        bag = self._bag or "".join(SHAPES)
        piece = self._rng.choice(bag)
        self._bag = bag.replace(piece, "")
        return piece

    def _topped_out(self) -> bool:
        shape = SHAPES[self.queue[0]][0]
        return not board.fits(self.stack, shape, shape.x, shape.y)
