"""Labels for locals that stay the same when they are renamed, moved or defined otherwise.

A local is known by how it is first set: its name is free, and its position moves with every
unrelated edit.
"""

import hashlib
import json
from collections import Counter
from difflib import SequenceMatcher

from ktui.source.fingerprints.statements import CanonicalStatement, Labels, Local

_DIGEST_LENGTH = 16


def digest(value: object) -> str:
    """A short hash of lists, strings and numbers."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:_DIGEST_LENGTH]


def align(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    """The place before and the place after of each line that an edit keeps."""
    pairs: list[tuple[int, int]] = []
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for old_start, new_start, size in matcher.get_matching_blocks():
        pairs += ((old_start + offset, new_start + offset) for offset in range(size))
    return pairs


def label_locals(statements: list[CanonicalStatement]) -> dict[Local, str]:
    """Label each local by the statement that first sets it and the parameters that feed that.

    A label is `kind#rank`, where the rank tells apart the locals that are set alike.
    """
    uses = Counter(local for each in statements for local in each.locals)
    parameters = {each: f"${each.position}" for each in uses if each.position is not None}
    sources = {each: {label} for each, label in parameters.items()}
    kinds = dict(parameters)
    for statement in statements:
        fed_by = {source for each in statement.locals for source in sources.get(each, ())}
        for slot, local in enumerate(statement.locals):
            if local not in kinds:
                sources[local] = fed_by
                # An unused twin must not shift the rank of one that matters.
                is_used = uses[local] > 1
                description = [statement.spell(parameters), slot, sorted(fed_by), is_used]
                kinds[local] = f"${digest(description)}"
    labels = {}
    ranks: Counter[str] = Counter()
    for local, kind in kinds.items():
        labels[local] = f"{kind}#{ranks[kind]}"
        ranks[kind] += 1
    return labels


def carry_over(
    old: list[CanonicalStatement], new: list[CanonicalStatement], old_labels: Labels
) -> Labels:
    """Label the locals after an edit. One that was there before keeps the label that it had."""
    new_labels = label_locals(new)
    carried = _set_as_before(old_labels, new_labels)
    # A local whose definition was edited is recognised by the statements that use it.
    taken = set(carried.values())
    known = {local: label for local, label in old_labels.items() if label in taken}
    before, after = [each.spell(known) for each in old], [each.spell(carried) for each in new]
    votes: Counter[tuple[Local, Local]] = Counter()
    for old_place, new_place in align(before, after):
        votes.update(zip(old[old_place].locals, new[new_place].locals, strict=False))
    for (old_local, new_local), _ in votes.most_common():
        label = old_labels[old_local]
        if new_local not in carried and label not in taken:
            carried[new_local] = label
            taken.add(label)
    fresh = [local for local in new_labels if local not in carried]
    return carried | {local: f"$new{rank}" for rank, local in enumerate(fresh)}


def _set_as_before(old_labels: Labels, new_labels: Labels) -> dict[Local, str]:
    """Those of the new labels whose kind has as many locals as it had, so that ranks still hold."""
    if _count_parameters(old_labels) != _count_parameters(new_labels):
        return {}  # The parameters have shifted, and all labels with them.
    old_kinds = Counter(map(_kind, old_labels.values()))
    new_kinds = Counter(map(_kind, new_labels.values()))
    return {
        local: label
        for local, label in new_labels.items()
        if old_kinds[_kind(label)] == new_kinds[_kind(label)]
    }


def _count_parameters(labels: Labels) -> int:
    return sum(local.position is not None for local in labels)


def _kind(label: str) -> str:
    return label.split("#")[0]
