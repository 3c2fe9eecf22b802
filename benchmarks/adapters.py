"""Each adapter's expected reward on held-out groups, before and after a whole run.

    python benchmarks/adapters.py RUN [RUN ...]

A round holds out few groups, so those of all rounds and all the runs, which must be of one game,
are pooled. What is held out depends on an episode's seed or a candidate's name alone. The interval
treats groups as independent, and is too narrow in so far as they share episodes and candidates.
"""

import sys
from statistics import fmean

from peft import PeftModel

from cosplay.graphs import Run
from cosplay.llm.local.weights import load_weights
from cosplay.llm.names import weights_of
from cosplay.traces import Group
from cosplay.traces.records import TRAINED_ROLES
from cosplay.traces.statistics import estimate
from cosplay.traces.storage import load
from cosplay.training.scoring import expected_reward, likelihoods


def held_out(runs, role):
    """Those with something to choose between, each once, and none that was also trained on."""

    def question(group):
        return group.prompt, frozenset(answer.text for answer in group.answers)

    logs = [path for run in runs for path in sorted(run.path.glob(f"groups/{role}-*"))]
    groups = [group for path in logs for group in load(path, list[Group])]
    trained = {question(group) for group in groups if not group.held_out}
    untied = [g for g in groups if g.distinct and len({answer.reward for answer in g.answers}) > 1]
    return list({question(g): g for g in untied if question(g) not in trained}.values())


def rewards(base, adapter, groups):
    model = load_weights(base)[0]
    scores = likelihoods(PeftModel.from_pretrained(model, adapter) if adapter else model, groups)
    return [expected_reward([g], [s], [s]) for g, s in zip(groups, scores, strict=True)]


if __name__ == "__main__":
    runs = [Run(path) for path in sys.argv[1:]]
    base = weights_of(runs[0].settings["model"])
    print("| Adapter | Runs | Groups | Before | After | Gain, paired by group | Best answer |")
    for role in TRAINED_ROLES:
        adapters = [run.adapters[role] for run in runs if role in run.adapters]
        if adapters and len(groups := held_out(runs, role)) > 1:
            before = rewards(base, None, groups)
            each = [rewards(base, adapter, groups) for adapter in adapters]
            after = list(map(fmean, zip(*each, strict=True)))
            gain = estimate([new - old for old, new in zip(before, after, strict=True)])
            best = fmean(max(answer.reward for answer in group.answers) for group in groups)
            print(
                f"| `{role}` | {len(adapters)} | {len(groups)} | {fmean(before):.2f} | "
                f"{fmean(after):.2f} | {gain.mean:+.2f} ({gain.low:.2f} to {gain.high:.2f}) | "
                f"{best:.2f} |"
            )
