"""Seeds. Those for different purposes never overlap, and nearby run seeds share none by design."""

from hashlib import blake2b
from typing import Literal, TypeAlias, get_args

Purpose: TypeAlias = Literal["train", "screen", "confirm", "validate", "test"]

# Each purpose owns a band. All stay under 2**32, which some games' generators require.
_BAND = 2**29
_LONGEST_RUN = 2**20


def derive(*parts: object) -> int:
    """A seed that depends on its parts alone, in any process."""
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=4).digest()) >> 1


def seeds_for(purpose: Purpose, *parts: object) -> range:
    """Episode seeds, to be sliced. They are consecutive, so seats and starts rotate evenly."""
    first = first_seed(purpose) + derive(*parts) % (_BAND - _LONGEST_RUN)
    return range(first, first + _LONGEST_RUN)


def first_seed(purpose: Purpose) -> int:
    return get_args(Purpose).index(purpose) * _BAND


def purpose_of(seed: int) -> Purpose | None:
    """What a seed is for, if it lies in any band."""
    return dict(enumerate(get_args(Purpose))).get(seed // _BAND)


def is_held_out(key: int | str, one_in: int) -> bool:
    """Whether a seed or a name is kept from learning, to measure on. It never changes sides.

    Each block of `one_in` consecutive seeds has exactly one that is held out. Its place in the
    block is random, because seats rotate with the seed.
    """
    number = key if isinstance(key, int) else derive(key)
    return number % one_in == derive(number // one_in) % one_in
