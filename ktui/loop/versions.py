"""Finding a kernel's earlier versions in git."""

import re

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.change.route import DECISION_TRAILER
from ktui.model.memory import Memory, Outcome
from ktui.project.config import CONFIG_NAME, Kernel, parse_project, split_entry
from ktui.project.repository import Repository
from ktui.project.sources import listed_sources
from ktui.project.trees import Revision
from ktui.runs.start.staging import Snapshot


def keep_trailer(decision_id: str) -> str:
    """Spell the line that marks a keep's commit. The log cannot name the commit that holds it."""
    return f"{DECISION_TRAILER} {decision_id}"


def snapshot_at(kernel: Kernel, repository: Repository, revision: str) -> Snapshot:
    """Take the kernel's source as a git revision has it."""
    commit = repository.resolve(revision)
    if commit is None:
        raise InputError(_why_there_is_no(revision, kernel, repository))
    tree = Revision(repository, commit)
    file, function = split_entry(_entry_in(tree, kernel))
    listed = listed_sources(tree, kernel)
    return Snapshot.take(kernel.root, file, function, listed, tree, kernel.settings.cuda)


def kept_commit(memory: Memory, repository: Repository) -> str | None:
    """Find the commit of the version that the last decision left in place, if there is one."""
    for decision in reversed(memory.decisions):
        if decision.outcome is Outcome.KEEP and decision.id not in memory.voided:
            return repository.find_commit(keep_trailer(decision.id))
        # A discard, a shelve and a voided keep all leave what they started from.
        if decision.baseline_commit:
            commit = repository.resolve(decision.baseline_commit)
            return commit and _or_the_later_keep(commit, memory, repository)
    return None


def _or_the_later_keep(commit: str, memory: Memory, repository: Repository) -> str:
    """After a merge, the log may end with a discard from a branch that lacked the last keep."""
    if memory.last_keep is None:
        return commit
    kept = repository.find_commit(keep_trailer(memory.last_keep.id))
    if kept and repository.contains(kept, commit):
        return kept
    return commit


def no_commit_yet(kernel: Kernel) -> str:
    """Tell the user of an empty repository what to do."""
    return tr(
        "The repository has no commits yet, and the baseline comes from git. Commit {file} first.",
        file=kernel.file,
    )


def _why_there_is_no(revision: str, kernel: Kernel, repository: Repository) -> str:
    if repository.state().head is None:
        return no_commit_yet(kernel)
    return tr("git has no commit {revision}.", revision=revision)


def _entry_in(tree: Revision, kernel: Kernel) -> str:
    """The entry under the name that it had then, if it has since been renamed."""
    name = kernel.function.removeprefix("torch.ops.").partition(".")[0]
    if name in re.findall(r"\w+", tree.text_of(kernel.file)):
        return kernel.entry
    try:
        return parse_project(kernel.root, tree.text_of(CONFIG_NAME)).kernel(kernel.name).entry
    except InputError:
        return kernel.entry
