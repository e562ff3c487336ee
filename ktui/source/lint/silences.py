"""The `# ktui: ignore` comments of a file: which rules they switch off, and on which lines."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass

from ktui.errors import InputError
from ktui.language import tr
from ktui.source.lint.violations import Rule, Violation
from ktui.source.python_module import PythonModule

_COMMENT = re.compile(r"#\s*ktui:\s*ignore(?P<file>-file)?(?![\w-])\s*(?:\[(?P<rules>[^\]]*)\]?)?")


@dataclass(frozen=True)
class Silence:
    """One ignore comment."""

    lines: range
    rules: frozenset[Rule]

    def covers(self, violation: Violation) -> bool:
        """Whether this comment keeps a violation from being reported."""
        return violation.line in self.lines and violation.rule in self.rules


def read_silences(path: str, text: str, module: PythonModule) -> Iterator[Silence]:
    """Read a file's ignore comments. Raises InputError for one that names no known rule."""
    if not _COMMENT.search(text):
        return
    every_line = range(1, len(text.split("\n")) + 1)
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT and (comment := _COMMENT.search(token.string)):
            line, _ = token.start
            names = re.findall(r"[^\s,，]+", comment["rules"] or "")
            rules = frozenset(_rule(f"{path}:{line}", name) for name in names) or frozenset(Rule)
            stands_alone = token.line.lstrip().startswith("#")
            lines = every_line if comment["file"] else _reach(module, line, stands_alone)
            yield Silence(lines, rules)


def _rule(place: str, name: str) -> Rule:
    try:
        return Rule(name)
    except ValueError:
        known = ", ".join(rule.value for rule in Rule)
        message = tr("there is no rule {name}. The rules are: {known}.", name=name, known=known)
        raise InputError(f"{place}: {message}") from None


def _reach(module: PythonModule, line: int, stands_alone: bool) -> range:
    """The statement that a comment is on, or that follows it, with all that the statement holds."""
    spans = [_span(node) for node in module.nodes() if isinstance(node, ast.stmt)]
    following = min((span.start for span in spans if span.start > line), default=line)
    inside = min((span for span in spans if line in span), key=len, default=range(0))
    if stands_alone and (following in inside or not inside):
        return max((span for span in spans if span.start == following), key=len, default=inside)
    return inside


def _span(statement: ast.stmt) -> range:
    first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
    return range(first, (statement.end_lineno or first) + 1)
