"""Sends each round's metrics to TensorBoard or to Weights & Biases."""

import os
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

from ..traces.errors import InputError, missing_extra
from ..traces.records import Usage
from .reports import RoundReport

Track: TypeAlias = Callable[[int, Mapping[str, float]], None]

_MODULES = {"tensorboard": "tensorboardX", "wandb": "wandb"}


def metrics(report: RoundReport, skills: int, usage: Sequence[Usage]) -> dict[str, float]:
    """Tokens and cost are totals so far."""
    values: dict[str, float | None] = {
        "bank/skills": skills,
        "bank/accepted": sum(trial.verdict == "accepted" for trial in report.trials),
    }
    if score := report.validation:
        scores = {"mean": score.mean, "low": score.low, "high": score.high, "kept": report.kept}
        values |= {f"validation/{name}": value for name, value in scores.items()}
    for adapter in report.training:
        figures = {"used": adapter.used, "before": adapter.before, "after": adapter.after}
        values |= {f"{adapter.method}/{adapter.role}/{name}": v for name, v in figures.items()}
    for spent in usage:
        values[f"tokens/{spent.role}"] = spent.prompt_tokens + spent.reply_tokens
        values[f"cost/{spent.role}"] = spent.cost
    return {name: float(value) for name, value in values.items() if value is not None}


def require_trackers(names: Collection[str]) -> None:
    for name in names:
        if not find_spec(_MODULES[name]):
            raise missing_extra(f"--track {name}", name)


@contextmanager
def tracking(names: Collection[str], run: Path, settings: Mapping[str, Any]) -> Iterator[Track]:
    with ExitStack() as stack:
        tracks = [_tensorboard(stack, run)] if "tensorboard" in names else []
        tracks += [_wandb(stack, run, settings)] if "wandb" in names else []

        def track(round: int, values: Mapping[str, float]) -> None:
            for each in tracks:
                each(round, values)

        yield track


def _tensorboard(stack: ExitStack, run: Path) -> Track:
    from tensorboardX import SummaryWriter

    writer = stack.enter_context(SummaryWriter(str(run / "tensorboard")))

    def track(round: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            writer.add_scalar(name, value, round)
        writer.flush()

    return track


def _wandb(stack: ExitStack, run: Path, settings: Mapping[str, Any]) -> Track:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    if (callers := wandb.run) and callers.sweep_id:
        # W&B gives a sweep's trial one run, whose steps and end are the caller's.
        return lambda round, values: callers.log({**values, "round": round})
    # W&B names its log after the run, so the folder itself says which run it continues.
    logs = sorted(run.glob("wandb/*/run-*.wandb"))
    try:
        session = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "cosplay"),
            name=run.resolve().name,
            id=logs[-1].stem.removeprefix("run-") if logs else secrets.token_hex(8),
            resume="allow",
            reinit="create_new",  # Any run that the caller has open stays open, and stays theirs.
            dir=run,
            config=dict(settings),
            settings=wandb.Settings(console="off", silent=True),
        )
    except wandb.Error as error:
        raise InputError(
            f"Weights & Biases refused to start ({type(error).__name__}). "
            "Run `wandb login`, or set WANDB_MODE=offline."
        ) from None
    stack.callback(session.finish)
    return lambda round, values: session.log(dict(values), step=round, commit=True)
