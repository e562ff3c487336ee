"""Fit the weights in ktui/dead_ends/matching/log_odds.py to the labelled cases in directions/.

A logistic regression scores each pair of a proposal and an abandoned direction. The point at which
a warning starts comes from cross-validation by kernel. The catalogue was written with these cases
in view, so even those scores flatter it: only a file that nobody has read gives a fair one.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from recall import abandoned_in, read_kernels

from ktui.dead_ends.matching import log_odds
from ktui.dead_ends.matching.comparing import Signals
from ktui.dead_ends.matching.index import Recall
from ktui.techniques.catalogue import load_catalogue

FOLDS = 6
RIDGE = 0.08
NEWTON_STEPS = 15
FALSE_WARNINGS = 0.085
ODDS_OF_NO_MATCH = -99
# Set by hand, since the cases are too few to show it: a technique that both name, or that the
# user has chosen, always counts, and so does another value or operand.
FIXED = {"named": 1.0, "other_value": -4.0, "other_operand": -2.0}
NAMES = ("prior", *Signals._fields)


@dataclass(frozen=True)
class ComparedProposal:
    """A proposal, with a row of signals and a label for each direction that it was compared to."""

    file: str
    fold: int
    is_repeat: bool
    signals: np.ndarray
    labels: np.ndarray


def read_cases(paths):
    """Compare each proposal with its kernel's directions. A kernel is all in one fold."""
    catalogue = load_catalogue()
    kernels = [(path.stem, kernel) for path in paths for kernel in read_kernels(path)]
    for number, (file, kernel) in enumerate(kernels):
        abandoned = abandoned_in(kernel)
        ids = list(abandoned)
        recall = Recall(catalogue, list(abandoned.values()))
        for proposal in kernel["proposals"]:
            _, compared = recall.compare(proposal["text"])
            likenesses = {at: each for at, each in compared.items() if not each.is_ruled_out}
            rows = [(1, *each.signals) for each in likenesses.values()]
            yield ComparedProposal(
                file,
                number % FOLDS,
                proposal["repeats"] is not None,
                np.array(rows, float).reshape(-1, len(NAMES)),
                np.array([ids[each] == proposal["repeats"] for each in likenesses], float),
            )


def fit(cases):
    """The weights, in the order of `NAMES`, by Newton's method with a ridge penalty."""
    signals = np.vstack([case.signals for case in cases])
    labels = np.concatenate([case.labels for case in cases])
    weights = np.array([FIXED.get(name, 0.0) for name in NAMES])
    free = [name not in FIXED for name in NAMES]
    rows = signals[:, free]
    ridge = np.diag([0 if name == "prior" else RIDGE for name in NAMES if name not in FIXED])
    for _ in range(NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-signals @ weights))
        curvature = (rows.T * chances * (1 - chances)) @ rows + ridge
        slope = rows.T @ (chances - labels) + ridge @ weights[free]
        weights[free] -= np.linalg.solve(curvature, slope)
    return weights


def cross_validate(cases):
    """Print each file's scores by weights that never saw the kernel, and return the threshold."""
    fitted = [fit([case for case in cases if case.fold != fold]) for fold in range(FOLDS)]
    odds = [case.signals @ fitted[case.fold] for case in cases]
    best = np.array([each.max(initial=ODDS_OF_NO_MATCH) for each in odds])
    is_first = np.array(
        [case.labels[each == top].any() for case, each, top in zip(cases, odds, best, strict=True)]
    )
    is_repeat = np.array([case.is_repeat for case in cases])
    threshold = np.quantile(best[~is_repeat], 1 - FALSE_WARNINGS)
    warns = best >= threshold
    for file in dict.fromkeys(case.file for case in cases):
        ours = np.array([case.file == file for case in cases])
        print(
            f"{file:12}first, with a warning {(is_first & warns)[ours & is_repeat].mean():.0%}, "
            f"false warning {warns[ours & ~is_repeat].mean():.0%}"
        )
    return threshold


def source(prior, others):
    """The text of log_odds.py."""
    lines = "".join(
        f'    "{name}": {weight:.2f},\n' for name, weight in zip(NAMES[1:], others, strict=True)
    )
    return (
        '"""The log-odds of each of the `Signals`. Written by benchmarks/fit_recall.py."""\n\n'
        f"PRIOR = {prior:.2f}\nWEIGHTS = {{\n{lines}}}\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="save the weights, do not print them")
    arguments = parser.parse_args()
    cases = list(read_cases(sorted(Path(__file__).parent.glob("directions/tuning-*.jsonl"))))
    threshold = cross_validate(cases)
    prior, *others = fit(cases)
    text = source(prior - threshold, others)
    if arguments.write:
        Path(log_odds.__file__).write_text(text)
    else:
        print(text)


if __name__ == "__main__":
    main()
