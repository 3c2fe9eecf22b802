"""The processes that train one adapter together, under accelerate. There may be just one."""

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


def join(rendezvous: Path, rank: int, size: int) -> None:
    """Join the process group through a file, and take this rank's GPU, if there are GPUs.

    `accelerate launch` would use a port that is open on every network interface.
    """
    os.environ["NCCL_IB_DISABLE"] = "1"
    if not check_cuda_p2p_ib_support():  # accelerate then insists on this, even for one process.
        os.environ["NCCL_P2P_DISABLE"] = "1"
    if size == 1:
        return
    os.environ.update(
        dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank))
        | dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(size))
        | dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo")
    )
    on_gpu = torch.cuda.is_available()
    backend = "nccl" if on_gpu else "gloo"
    distributed.init_process_group(backend, f"file://{rendezvous}", rank=rank, world_size=size)
    PartialState(cpu=not on_gpu)


def world_size() -> int:
    return distributed.get_world_size() if _is_distributed() else 1


def rank() -> int:
    """From 0. The first process alone publishes and reports."""
    return distributed.get_rank() if _is_distributed() else 0


def all_gather(own: T) -> list[T]:
    """What each process passed, once all of them have."""
    everyones = [own] * world_size()
    if _is_distributed():
        distributed.all_gather_object(everyones, own)
    return everyones


def map_sharded(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The result for every item, of which each process works out its share."""
    shares = all_gather([work(item) for item in items[rank() :: world_size()]])
    return [shares[n % len(shares)][n // len(shares)] for n in range(len(items))]


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()
