"""Starting runs: a check, a benchmark of a project's kernel, or a comparison of any two."""

import secrets
import shlex
import shutil
import tempfile
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec

from ktui.errors import InputError, Refusal
from ktui.language import current_language, tr
from ktui.loop.edits.adjusting import claiming
from ktui.loop.edits.patches import repeat_warning, unacknowledged_repeats
from ktui.loop.measure import sides
from ktui.loop.measure.baselines import baseline_snapshot, read_baseline
from ktui.loop.measure.linting import lint_candidate
from ktui.loop.state import KernelState
from ktui.machine import slurm
from ktui.model import figures
from ktui.model.gate import CautionCode
from ktui.model.imports import import_folders
from ktui.model.job import Cache, Environment, Pass, Profiler, Regime, Timer
from ktui.model.run import Mode, Run
from ktui.project import config
from ktui.project.config import Kernel, Positive, Settings
from ktui.project.cuda_settings import PLAIN_BUILD
from ktui.project.interpreter import note_run, worker_python
from ktui.project.overrides import UNCHANGED, Overrides
from ktui.project.repository import Repository
from ktui.project.roots import project_root
from ktui.project.trees import Revision
from ktui.runs.folder import Request, RunFolder
from ktui.runs.start import spec_formats
from ktui.runs.start.process import launch
from ktui.runs.start.staging import Snapshot
from ktui.source.lint.violations import Target
from ktui.storage.disk_cache import cache_home

_COMPARISONS_KEPT = 200


@dataclass(frozen=True)
class Options:
    """What one run may set differently from `ktui.toml`. Each is one of the command's flags."""

    timer: Timer | None = None
    cache: Cache | None = None
    regime: Regime | None = None
    timed_pass: Pass | None = None
    profiler: Profiler | None = None
    bar: Positive | None = None
    budget: Positive | None = None
    timeout: Positive | None = None
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**32)] | None = None
    local: bool = False

    def over(self, settings: Settings) -> Settings:
        """Put those that are set in place of the project's settings."""
        by_setting = {
            "timer": self.timer,
            "cache": self.cache,
            "regime": self.regime,
            "timed_pass": self.timed_pass,
            "profiler": self.profiler,
            "bar_percent": self.bar,
            "budget_s": self.budget,
            "timeout_s": self.timeout,
        }
        chosen: dict[str, object] = {key: value for key, value in by_setting.items() if value}
        if self.local:
            chosen["slurm"] = None
        return msgspec.structs.replace(settings, **chosen)

    def flags(self) -> list[str]:
        """Spell them for the command that repeats the run, which names its own seed."""
        values = msgspec.to_builtins(asdict(self))
        del values["seed"], values["local"]
        values["pass"] = values.pop("timed_pass")
        flags = [f"--{name}={value}" for name, value in values.items() if value is not None]
        if self.local:
            flags.append("--local")
        return flags


_AS_CONFIGURED = Options()


@dataclass(frozen=True, kw_only=True)
class _Plan:
    """All that one run is started with. `words` begin the command that repeats it."""

    runs_folder: Path
    words: list[str]
    mode: Mode
    settings: Settings
    options: Options
    spec: Snapshot
    candidate: Snapshot
    baseline: Snapshot | None = None
    head: str | None = None
    kernel: str | None = None
    hypothesis: str | None = None
    named_baseline: str | None = None
    must_match: Environment | None = None
    notes: tuple[str, ...] = ()
    profiles_folder: Path | None = None
    sudo: bool = False
    sanitize: bool = False
    doubts_layouts: bool = False


def start_check(
    kernel: Kernel, options: Options = _AS_CONFIGURED, *, sanitize: bool = False
) -> RunFolder:
    """Run the gate alone, on every case of the spec. `sanitize` adds compute-sanitizer."""
    plan = _gate_plan(KernelState.of(kernel), options)
    if sanitize:
        plan = replace(plan, words=[*plan.words, "--sanitize"], sanitize=True)
    return _start(plan, kernel.root)


def start_profile(
    kernel: Kernel, options: Options = _AS_CONFIGURED, *, sudo: bool = False
) -> RunFolder:
    """Run the gate, then profile the representative case. `sudo` needs `sudo.login` first."""
    if spec_formats.is_program(kernel.spec):
        raise Refusal(
            tr(
                "ktui cannot single out a kernel inside a program. Profile it with your own tool, "
                "then: ktui profile add {kernel} FILE",
                kernel=kernel.name,
            )
        )
    plan = replace(
        _gate_plan(_idle(kernel), options),
        words=["profile", "collect", kernel.name],
        mode=Mode.PROFILE,
        profiles_folder=kernel.profiles_folder,
        sudo=sudo,
    )
    return _start(plan, kernel.root)


def _idle(kernel: Kernel) -> KernelState:
    """The kernel's state, unless a run of it is going."""
    state = KernelState.of(kernel)
    if state.running:
        raise Refusal(
            tr("{id} is still running. Two runs would disturb each other.", id=state.running.id)
        )
    return state


def _gate_plan(state: KernelState, options: Options) -> _Plan:
    kernel = state.kernel
    return _Plan(
        runs_folder=kernel.runs_folder,
        words=["check", kernel.name],
        mode=Mode.CHECK,
        settings=kernel.settings,
        options=options,
        spec=state.spec,
        candidate=state.candidate,
        head=state.git.head,
        kernel=kernel.name,
        hypothesis=_hypothesis_here(state),
    )


def _hypothesis_here(state: KernelState) -> str | None:
    """The open hypothesis, unless this is another branch than its own."""
    try:
        state.require_its_branch()
    except Refusal:
        return None
    return state.memory.hypothesis.id if state.memory.hypothesis else None


def start_bench(
    kernel: Kernel,
    options: Options = _AS_CONFIGURED,
    *,
    full: bool = False,
    named_baseline: str | None = None,
    against: str | None = None,
    sudo: bool = False,
) -> RunFolder:
    """Compare the working tree with itself less the change, a named baseline or a revision."""
    state = _idle(kernel)
    if named_baseline and against:
        raise InputError(tr("Give --baseline or --against, not both."))
    plan = replace(
        _gate_plan(state, options), words=["bench", kernel.name], mode=Mode.QUICK, sudo=sudo
    )
    if full:
        profiles_folder = None if spec_formats.is_program(kernel.spec) else kernel.profiles_folder
        plan = replace(
            plan, words=[*plan.words, "--full"], mode=Mode.FULL, profiles_folder=profiles_folder
        )
    if named_baseline:
        plan = _against_named(plan, state, named_baseline)
    elif against:
        plan = replace(_against(plan, state.at(against)), hypothesis=None)
    else:
        plan = _against_its_baseline(plan, claiming(state))
    return _start(plan, kernel.root)


def _has_unsettled_layouts(state: KernelState) -> bool:
    """Whether a check has cautioned of this edit's layouts, with no word on the baseline."""
    known = {
        caution.is_new
        for run in state.runs
        for caution in run.cautions
        if caution.code is CautionCode.LAYOUT and state.is_up_to_date(run)
    }
    return known == {None} and bool(state.change.own)


def _against_its_baseline(plan: _Plan, state: KernelState) -> _Plan:
    state.change.require_separable(state.kernel.name)
    baseline = state.baseline
    plan = replace(plan, doubts_layouts=_has_unsettled_layouts(state))
    notes = [repeat_warning(each) for each in unacknowledged_repeats(state)]
    if baseline is not state.without_change:
        note = tr(
            "With no edit to measure, the baseline is what the last decision left, at {commit}. "
            "Later commits have changed the kernel.",
            commit=figures.commit(baseline.version().commit),
        )
        return replace(_against(plan, baseline), notes=(*notes, note))
    # No commit repeats a run whose baseline has edits of its own.
    if sides.is_its_commit(state):
        plan = _against(plan, baseline)
    notes += sides.on_both_sides(state)
    return replace(plan, baseline=sides.baseline_to_run(state), notes=tuple(notes))


def _against(plan: _Plan, baseline: Snapshot) -> _Plan:
    commit = figures.commit(baseline.version().commit)
    return replace(plan, baseline=baseline, words=[*plan.words, f"--against={commit}"])


def _against_named(plan: _Plan, state: KernelState, name: str) -> _Plan:
    """Such a run says nothing of the open hypothesis, whose baseline is another."""
    named = read_baseline(state.kernel, name)
    return replace(
        plan,
        words=[*plan.words, f"--baseline={name}"],
        baseline=baseline_snapshot(state, named),
        named_baseline=name,
        must_match=named.environment,
        hypothesis=None,
    )


def start_comparison(
    folder: Path,
    baseline: str,
    candidate: str,
    spec: str,
    options: Options = _AS_CONFIGURED,
    *,
    full: bool = False,
    overrides: Overrides = UNCHANGED,
) -> RunFolder:
    """Compare two `FILE:FUNCTION[@REV]`. This needs no project, and writes nothing beside them."""
    project = config.find_project(folder)
    root, file = _place(spec_formats.spec_file(folder / spec))
    new, old = (_named_kernel(folder, name) for name in (candidate, baseline))
    flags = [f"--spec={spec}", *overrides.flags()]
    if full:
        flags.append("--full")
    plan = _Plan(
        words=["compare", baseline, candidate, *flags],
        mode=Mode.FULL if full else Mode.QUICK,
        settings=project.settings if project else Settings(),
        options=options,
        spec=spec_formats.take_spec(root, file, overrides, {*new.source, *old.source}),
        candidate=new,
        baseline=old,
        runs_folder=_comparisons_folder(),
    )
    return _start(plan, project.root if project else folder)


def _place(path: Path) -> tuple[Path, str]:
    """The root that a file's imports belong to, and its path from there."""
    path = path.parent.resolve() / path.name
    outermost = import_folders(str(path), lambda each: Path(each).is_file())[0]
    root = project_root(path.parent) or Path(outermost)
    return root, str(path.relative_to(root))


def _named_kernel(folder: Path, name: str) -> Snapshot:
    file, colon, rest = name.rpartition(":")
    function, at, revision = rest.partition("@")
    config.split_entry(file + colon + function)
    root, file = _place(folder / file)
    project = config.find_project(root)
    cuda = project.cuda_for(file) if project else PLAIN_BUILD
    if not at:
        return Snapshot.take(root, file, function, cuda=cuda)
    repository = Repository(root)
    commit = repository.resolve(revision)
    if commit is None:
        raise InputError(f"{name}: {tr('git has no commit {revision}.', revision=revision)}")
    return Snapshot.take(root, file, function, revision=Revision(repository, commit), cuda=cuda)


def comparisons_path() -> Path:
    """Where the runs of `ktui compare` are kept, as they belong to no project."""
    return cache_home() / "runs"


def _comparisons_folder() -> Path:
    folder = comparisons_path()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(tempfile.mkdtemp(prefix="ktui-"))
    for old in RunFolder.all_in(folder)[:-_COMPARISONS_KEPT]:
        if not old.is_running():
            shutil.rmtree(old.path, ignore_errors=True)
    return folder


def _start(plan: _Plan, root: Path) -> RunFolder:
    settings = plan.options.over(plan.settings)
    seed = secrets.randbits(32) if plan.options.seed is None else plan.options.seed
    findings, unread = lint_candidate(plan.candidate, plan.baseline, Target(settings.target))
    baseline_version = plan.baseline.version() if plan.baseline else None
    candidate_version = plan.candidate.version(plan.head)
    if plan.baseline and spec_formats.is_program(plan.spec.file):
        baseline_version, candidate_version = sides.program_versions(
            plan.baseline, candidate_version
        )
    folder = RunFolder.create(plan.runs_folder)
    run = Run(
        id=folder.id,
        notes=(*plan.notes, *unread),
        lint=findings,
        kernel=plan.kernel,
        hypothesis=plan.hypothesis,
        mode=plan.mode,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        command=shlex.join(["ktui", *plan.words, *plan.options.flags(), f"--seed={seed}"]),
        seed=seed,
        bar_percent=settings.bar_percent,
        objective=settings.optimise,
        baseline=baseline_version,
        named_baseline=plan.named_baseline,
        candidate=candidate_version,
        spec=plan.spec.version(),
    )
    try:
        waits = slurm.is_used(settings)
        spec, candidate, baseline = spec_formats.stage(
            replace(plan.spec, may_wait=waits),
            replace(plan.candidate, may_wait=waits),
            replace(plan.baseline, may_wait=waits) if plan.baseline else None,
            folder.exports,
        )
        request = Request(
            run=run,
            python=worker_python(settings.python, root),
            settings=settings,
            language=current_language(),
            spec=spec,
            candidate=candidate,
            baseline=baseline,
            must_match=plan.must_match,
            profiles_folder=str(plan.profiles_folder) if plan.profiles_folder else None,
            sudo=plan.sudo,
            sanitize=plan.sanitize,
            tries_layouts=plan.mode in (Mode.CHECK, Mode.FULL) or plan.doubts_layouts,
        )
        launch(folder, request)
        note_run(settings.python, root)
    except InputError:
        shutil.rmtree(folder.path, ignore_errors=True)
        raise
    return folder
