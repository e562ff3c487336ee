"""History, cases, races and profiles as tables. pandas is imported only for a DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING

from ktui.api.arguments import AnyPath, checks_arguments
from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.history import milestones
from ktui.loop.lineage import own_run
from ktui.loop.state import KernelState
from ktui.model import ids
from ktui.model.memory import Decision, Outcome
from ktui.model.profile import ProfiledKernel
from ktui.model.race import Race, Variant
from ktui.model.run import CaseResult, Run, Speedup
from ktui.model.sweep import loss_of
from ktui.project.config import Kernel
from ktui.runs.comparability import setup_of

if TYPE_CHECKING:
    from pandas import DataFrame

Datum = str | float | bool | None

_PANDAS_TYPES = {str: "string", float: "float64", int: "Int64", bool: "boolean"}
_SPEEDUP_COLUMNS = {"speedup": float, "speedup_low": float, "speedup_high": float}
_HISTORY_COLUMNS: dict[str, type] = {
    "decision": str,
    "outcome": str,
    "idea": str,
    "reason": str,
    "voided": bool,
    "expected_percent": float,
    "run": str,
    "started": str,
    "status": str,
    "verdict": str,
    **_SPEEDUP_COLUMNS,
    "standing_speedup": float,
    "restart": str,
    "standing_us": float,
    "setup": str,
}
_CASE_COLUMNS: dict[str, type] = {
    "run": str,
    "started": str,
    "hypothesis": str,
    "status": str,
    "case": str,
    "parameters": str,
    "baseline_us": float,
    "candidate_us": float,
    **_SPEEDUP_COLUMNS,
    "verdict": str,
    "reference_us": float,
    "mfu": float,
    "mbu": float,
    "regime": str,
    "setup": str,
}
_RACE_COLUMNS: dict[str, type] = {
    "variant": int,
    "status": str,
    **dict.fromkeys(("time_us", "low_us", "high_us", "loss_percent", "sustained_us"), float),
    "gated": bool,
    "today": bool,
    "same_as": int,
    "problem": str,
}
_PROFILE_COLUMNS: dict[str, type] = {
    "kernel": str,
    "launches": int,
    "total_us": float,
    "share": float,
}


@dataclass(frozen=True)
class TypedRows:
    """Rows of plain values, and each column's type. What is not known is None, never zero."""

    columns: Mapping[str, type]
    rows: Sequence[Mapping[str, Datum]]

    def data_frame(self) -> "DataFrame":
        """Convert to pandas. A column keeps its type even if it is empty."""
        from pandas import DataFrame

        types = {name: _PANDAS_TYPES[kind] for name, kind in self.columns.items()}
        return DataFrame(list(self.rows), columns=list(self.columns), dtype=object).astype(types)


@checks_arguments
def history_table(kernel: Kernel) -> "DataFrame":
    """Tabulate the decision log: a row for each entry, oldest first, with its run's figures."""
    return history_rows(kernel).data_frame()


@checks_arguments
def case_table(source: Kernel | Run) -> "DataFrame":
    """Tabulate the timed cases of one run, or of all of a kernel's runs: a row for each."""
    return case_rows(source).data_frame()


@checks_arguments
def profile_table(profile: AnyPath, kernel: Kernel | None = None) -> "DataFrame":
    """Tabulate a profiler's file: a row for each launched kernel, the most time first.

    Given a `kernel`, `profile` may also be the id of one that is recorded.
    """
    return profile_rows(str(profile), kernel).data_frame()


@checks_arguments
def race_table(race: Race) -> "DataFrame":
    """Tabulate a race: a row for each variant, the best first, with a column for each knob."""
    return race_rows(race).data_frame()


def race_rows(race: Race) -> TypedRows:
    """Make `race_table` without pandas. A knob that is named like a column gets `param_` first."""
    per_case = {case: f"{case}_us" for case in race.cases if f"{case}_us" not in _RACE_COLUMNS}
    taken = {*_RACE_COLUMNS, *per_case.values()}
    kinds: dict[str, set[type]] = {}
    rows = []
    for variant in race.variants:
        cells = _variant_cells(variant, race)
        for name, value in variant.params.items():
            column = f"param_{name}" if name in taken else name
            kinds.setdefault(column, set()).add(type(value))
            cells[column] = value
        times = variant.cases.items()
        rows.append(cells | {per_case[case]: t.time_us for case, t in times if case in per_case})
    knobs = {column: _common_type(each) for column, each in kinds.items()}
    return _table(knobs | _RACE_COLUMNS | dict.fromkeys(per_case.values(), float), rows)


def _common_type(kinds: set[type]) -> type:
    if len(kinds) == 1:
        return next(iter(kinds))
    return float if kinds == {int, float} else str


def _variant_cells(variant: Variant, race: Race) -> dict[str, Datum]:
    time, loss = variant.time, loss_of(variant, race.variants[0])
    return {
        "variant": variant.number,
        "status": variant.status.value,
        "time_us": time.time_us if time else None,
        "low_us": time.low_us if time else None,
        "high_us": time.high_us if time else None,
        "loss_percent": None if loss is None else round(100 * loss, 3),
        "sustained_us": variant.sustained.time_us if variant.sustained else None,
        "gated": variant.is_gated,
        "today": variant.is_today,
        "same_as": variant.same_as,
        "problem": variant.problem.summary if variant.problem else None,
    }


def history_rows(kernel: Kernel) -> TypedRows:
    """Make `history_table` without pandas."""
    state = KernelState.of(kernel)
    runs = ids.IdIndex({run.id: run for run in state.runs})
    steps = {step.decision: step for step in state.lineage}
    latencies_us = {each.decision: each.standing_us for each in milestones(state.lineage)}
    rows = []
    standing: dict[str, Datum] = {}
    for decision in state.memory.decisions:
        is_voided = decision.id in state.memory.voided
        row = _decision_cells(decision, own_run(decision, runs)) | {"voided": is_voided}
        if step := steps.get(decision):
            row["restart"] = _word(step.restart)
            standing = {
                "standing_speedup": step.standing,
                "standing_us": latencies_us.get(decision),
            }
        elif decision.outcome is Outcome.KEEP and not is_voided:
            standing = {}  # Its run is lost, so nobody knows what it left.
        rows.append(row | standing)
    return _table(_HISTORY_COLUMNS, rows)


def case_rows(source: Kernel | Run) -> TypedRows:
    """Make `case_table` without pandas."""
    runs = (source,) if isinstance(source, Run) else KernelState.of(source).runs
    rows = [_case_cells(run, case) for run in runs for case in run.timed_cases]
    return _table(_CASE_COLUMNS, rows)


def profile_rows(name: str, kernel: Kernel | None) -> TypedRows:
    """Make `profile_table` without pandas. Every metric has a column, whatever the file holds."""
    # Imported here, as the other tables should not wait for the readers of profiles.
    from ktui.api.profiles import open_profile
    from ktui.profiles.metrics import METRICS, values_of

    if kernel is None and ids.is_id(name) and not Path(name).exists():
        raise InputError(tr("{id} is no file. To look an id up, name its kernel too.", id=name))
    profile, _ = open_profile(name, kernel)
    rows = []
    for launched in profile.kernels:
        metrics = {metric: value.number for metric, value in values_of(launched).items()}
        rows.append(_launched_cells(launched, profile.total_us) | metrics)
    return _table(_PROFILE_COLUMNS | dict.fromkeys(METRICS, float), rows)


def _table(columns: Mapping[str, type], rows: list[dict[str, Datum]]) -> TypedRows:
    return TypedRows(columns, [dict.fromkeys(columns) | row for row in rows])


def _decision_cells(decision: Decision, run: Run | None) -> dict[str, Datum]:
    cells: dict[str, Datum] = {
        "decision": decision.id,
        "outcome": _word(decision.outcome),
        "idea": decision.title,
        "reason": decision.reason,
        "expected_percent": decision.expected_percent,
    }
    if run:
        cells |= _run_cells(run) | _speedup_cells(run.speedup) | {"verdict": _word(run.verdict)}
    return cells


def _run_cells(run: Run) -> dict[str, Datum]:
    return {
        "run": run.id,
        "started": run.started,
        "status": _word(run.status),
        "setup": str(setup_of(run)) if run.timed_cases else None,
    }


def _speedup_cells(speedup: Speedup | None) -> dict[str, Datum]:
    if speedup is None:
        return {}
    return {"speedup": speedup.geomean, "speedup_low": speedup.low, "speedup_high": speedup.high}


def _case_cells(run: Run, case: CaseResult) -> dict[str, Datum]:
    return {
        **_run_cells(run),
        **_speedup_cells(case.speedup),
        "hypothesis": run.hypothesis,
        "case": case.name,
        "parameters": case.parameters,
        "baseline_us": case.baseline.median_us if case.baseline else None,
        "candidate_us": case.candidate.median_us if case.candidate else None,
        "verdict": _word(case.verdict),
        "reference_us": case.reference_us,
        "mfu": case.roofline.mfu if case.roofline else None,
        "mbu": case.roofline.mbu if case.roofline else None,
        "regime": _word(case.regime),
    }


def _launched_cells(launched: ProfiledKernel, whole_us: float | None) -> dict[str, Datum]:
    share = None
    if launched.total_us is not None and whole_us:
        share = launched.total_us / whole_us
    return {
        "kernel": launched.name,
        "launches": launched.launches,
        "total_us": launched.total_us,
        "share": share,
    }


def _word(member: Enum | None) -> str | None:
    return member.value if member else None
