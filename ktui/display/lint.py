"""Lint findings, in full or in a few lines."""

from collections.abc import Sequence

from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model.run import LintFinding


def _headline(finding: LintFinding) -> Text:
    place = plain(f"{finding.file}:{finding.line}:", "bold")
    return joined(place, plain(f"{finding.rule}:", words.UNSURE), plain(finding.message))


def explained(finding: LintFinding) -> Text:
    """A finding with its line of source, its fix, and how to silence it."""
    hint = tr("If it is meant, add: {comment}", comment=finding.silence)
    return joined(
        _headline(finding),
        plain(f"    {finding.source}", words.ACCENT),
        plain(f"    {finding.fix}"),
        plain(f"    {hint}\n", words.QUIET),
        between="\n",
    )


def in_brief(findings: Sequence[LintFinding], room: int) -> Text:
    """A line for each of the first `room` findings, and a count of the others."""
    others = len(findings) - room
    more = plain(tr("Lint findings not shown: {count}", count=others), words.QUIET)
    return joined(*map(_headline, findings[:room]), more if others > 0 else None, between="\n")
