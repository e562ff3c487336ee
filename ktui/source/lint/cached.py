"""Linting a file only if the same text has not been linted in the same way before."""

from functools import cache
from pathlib import Path

from ktui import language
from ktui.source import python_module
from ktui.source.lint.violations import LintReport, Target
from ktui.storage.source_cache import cached, code_version


def lint_cached(
    path: str, content: bytes, target: Target, *, large_tensors: bool = False
) -> LintReport:
    """Lint a file, or recall its report. Returns and raises what `lint_source` does."""

    def lint() -> LintReport:
        # Imported here, as a run with nothing new to lint should not wait for the rules.
        from ktui.source.lint.linting import lint_source

        return lint_source(path, content, target, large_tensors=large_tensors)

    options = (target.value, str(large_tensors), language.current_language().value)
    return cached(LintReport, content, ("lint", _version(), path, *options), lint)


@cache
def _version() -> str:
    rules = Path(__file__).parent.rglob("*.py")
    wording = Path(language.__file__).parent.glob("zh/*.json")
    return code_version([*rules, Path(python_module.__file__), *wording])
