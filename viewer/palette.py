"""The colours that charts and timelines name. The page has both themes, and files the light one."""

from typing import NamedTuple


class Colour(NamedTuple):
    light: str
    dark: str


COLOURS = {
    "card": Colour("#ffffff", "#171b26"),
    "ink": Colour("#1a1f2e", "#e9ecf4"),
    "muted": Colour("#5f6880", "#9aa3ba"),
    "grid": Colour("#e6e9f0", "#282e3e"),
    "accent": Colour("#4b56e0", "#8d97ff"),
    "band": Colour("#4b56e022", "#8d97ff2b"),
    "good": Colour("#14804a", "#4cc98a"),
    "bad": Colour("#cc2f45", "#ff7d8c"),
    "warm": Colour("#a85f00", "#f0ad4e"),
    "paper": Colour("#a83a96", "#e58ad6"),
}
SKILLS = (
    *("#6672f2", "#1fb5a3", "#f29d38", "#e8629b", "#4aaef0"),
    *("#8fbf3a", "#a875ea", "#ef7356", "#c9a92c", "#6f93a8"),
)


def in_files(colour: str | None) -> str | None:
    """The hex value of a colour that may be a name."""
    return COLOURS[colour].light if colour in COLOURS else colour


def css() -> str:
    named = [f"--{name}: light-dark({c.light}, {c.dark});" for name, c in COLOURS.items()]
    skills = [f"--skill-{index}: {colour};" for index, colour in enumerate(SKILLS)]
    return f":root {{ {' '.join(named + skills)} --skills: {len(SKILLS)}; }}"
