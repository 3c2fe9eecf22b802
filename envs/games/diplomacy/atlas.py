"""Where things lie on Diplomacy's map.

The outlines are not ours to ship, so they are read from the installed `diplomacy` package.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from xml.etree import ElementTree

from ...shapes import Point
from .adjudicator import require_package

SCALE = 0.5

_MAP_ORIGIN = (195, 170)
_TO_UNIT_CENTRE, _TO_CENTRE_MARK = (20, 13), (10, 10)
_NUMBER = re.compile(r"-?[\d.]+")


@dataclass(frozen=True, slots=True)
class Region:
    name: str
    terrain: str
    outline: tuple[Point, ...]


@dataclass(frozen=True, slots=True)
class Atlas:
    """`stands` has the place of a unit in each province and on each coast, such as `STP/SC`."""

    regions: tuple[Region, ...]
    stands: Mapping[str, Point]
    centres: Mapping[str, Point]
    names: Mapping[str, Point]


@cache
def atlas() -> Atlas:
    root = ElementTree.parse(require_package() / "maps/svg/standard.svg").getroot()

    def layer(name: str, tag: str) -> list[ElementTree.Element]:
        return root.findall(f"{{*}}g[@id='{name}']/{{*}}{tag}")

    return Atlas(
        regions=tuple(
            Region(path.attrib["id"].strip("_").upper(), path.attrib["class"], outline)
            for path in layer("MapLayer", "path")
            for outline in _outlines(path.attrib["d"])
        ),
        stands={
            province.attrib["name"].upper().replace("-", "/"): _at(province[0], _TO_UNIT_CENTRE)
            for province in root.iterfind(".//{*}PROVINCE")
        },
        centres={
            mark.attrib["id"].removeprefix("sc_"): _at(mark, _TO_CENTRE_MARK)
            for mark in layer("SupplyCenterLayer", "use")
        },
        names={str(text.text): _at(text, (0, -8)) for text in layer("BriefLabelLayer", "text")},
    )


def _at(element: ElementTree.Element, offset: Point) -> Point:
    x, y, *_ = _NUMBER.findall(element.get("transform", "")) or map(element.attrib.get, "xy")
    return _scaled(float(str(x)) + offset[0], float(str(y)) + offset[1])


def _outlines(path: str) -> Iterator[tuple[Point, ...]]:
    """Each closed run of cubic curves, as a polygon through their middles and ends."""
    for run in path.split("M")[1:]:
        numbers = [float(number) for number in _NUMBER.findall(run)]
        knots = [complex(x, y) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
        points = knots[:1]
        for index in range(0, len(knots) - 3, 3):
            start, pull, push, end = knots[index : index + 4]
            points += [(start + 3 * pull + 3 * push + end) / 8, end]
        yield tuple(_scaled(p.real - _MAP_ORIGIN[0], p.imag - _MAP_ORIGIN[1]) for p in points)


def _scaled(x: float, y: float) -> Point:
    return round(x * SCALE, 1), round(y * SCALE, 1)
