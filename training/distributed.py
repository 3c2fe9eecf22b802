"""The processes that train one adapter together, under accelerate. One alone is a team too."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from accelerate import PartialState  # type: ignore[import-untyped]
from accelerate.utils import check_cuda_p2p_ib_support  # type: ignore[import-untyped]
from torch import distributed

T = TypeVar("T")
R = TypeVar("R")


def join(meeting: Path, place: int, size: int) -> None:
    """Meet the others at a file, and take the GPU that goes with this place, if there are GPUs.

    `accelerate launch` would have them meet at a port that is open on every network interface.
    """
    os.environ["NCCL_IB_DISABLE"] = "1"
    if not check_cuda_p2p_ib_support():  # accelerate then insists on this, even for one process.
        os.environ["NCCL_P2P_DISABLE"] = "1"
    if size == 1:
        return
    os.environ.update(
        dict.fromkeys(("RANK", "LOCAL_RANK"), str(place))
        | dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(size))
        | dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo")
    )
    on_gpu = torch.cuda.is_available()
    backend = "nccl" if on_gpu else "gloo"
    distributed.init_process_group(backend, f"file://{meeting}", rank=place, world_size=size)
    PartialState(cpu=not on_gpu)


def size() -> int:
    return distributed.get_world_size() if _has_met() else 1


def place() -> int:
    """From 0. The first process alone publishes and reports."""
    return distributed.get_rank() if _has_met() else 0


def gathered(own: T) -> list[T]:
    """What each process passed, once all of them have."""
    everyones = [own] * size()
    if _has_met():
        distributed.all_gather_object(everyones, own)
    return everyones


def divided(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The result for every item, of which each process works out its share."""
    shares = gathered([work(item) for item in items[place() :: size()]])
    return [shares[n % len(shares)][n // len(shares)] for n in range(len(items))]


def _has_met() -> bool:
    return distributed.is_available() and distributed.is_initialized()
