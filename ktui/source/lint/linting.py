"""Linting one file: reading it, applying the rules, and honouring its comments."""

import ast
import importlib.util
import io
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.run import LintFinding
from ktui.source.lint.rules import ascend, block_sizes, numerics, offsets, out_of_bounds
from ktui.source.lint.tracing import trace_of
from ktui.source.lint.violations import LintReport, Rule, Target, Violation
from ktui.source.python_module import InvalidPython, NestedTooDeeply, PythonModule, parse_module

_SIZE_LIMIT_MB = 2
_COMMENT = re.compile(r"#\s*ktui:\s*ignore(?P<file>-file)?(?![\w-])\s*(?:\[(?P<rules>[^\]]*)\]?)?")


@dataclass(frozen=True)
class _Silence:
    lines: range
    rules: frozenset[Rule]


def lint_source(
    path: str, content: bytes, target: Target = Target.CUDA, *, large_tensors: bool = False
) -> LintReport:
    """Raises InputError for a file that is not Python, or whose comments name no known rule."""
    text = _decoded(path, content)
    try:
        module = PythonModule(parse_module(text))
        every = list(_findings(module, target, large_tensors))
    except (NestedTooDeeply, RecursionError, MemoryError):
        raise InputError(tr("{path} is nested too deeply to lint.", path=path)) from None
    except InvalidPython as error:
        cause = tr("{cause}. The lint reads Triton kernels, in Python.", cause=error.cause)
        raise InputError(f"{path}:{error.line}: {cause}") from error
    once = {(each.line, each.rule): each for each in reversed(every)}
    silences = list(_silences(path, text, module))
    lines = text.split("\n")
    kept = tuple(
        LintFinding(
            rule.value, path, line, found.message, lines[line - 1].strip(), rule.fix, rule.silencer
        )
        for (line, rule), found in sorted(once.items())
        if not any(line in each.lines and rule in each.rules for each in silences)
    )
    return LintReport(len(module.triton_functions), kept, len(once) - len(kept))


def _decoded(path: str, content: bytes) -> str:
    if len(content) > _SIZE_LIMIT_MB << 20:
        raise InputError(tr("{path} is larger than {limit} MB.", path=path, limit=_SIZE_LIMIT_MB))
    try:
        if b"\0" not in content:
            return importlib.util.decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        pass
    raise InputError(tr("{path} is not UTF-8, and declares no other encoding.", path=path))


def _findings(module: PythonModule, target: Target, large_tensors: bool) -> Iterator[Violation]:
    """A helper is judged where it is called, with what its caller passes."""
    inlined = {
        helper
        for function in module.triton_functions
        for node in ast.walk(function)
        if isinstance(node, ast.Call)
        and (helper := module.triton_function(node.func)) is not function
    }
    for function in module.triton_functions:
        trace = trace_of(module, function)
        if function in inlined and not trace.launches.are_seen:
            continue
        yield from out_of_bounds.unmasked(trace)
        yield from numerics.unstable_softmax(trace)
        yield from numerics.low_precision(trace)
        yield from block_sizes.not_constexpr(trace)
        yield from block_sizes.not_power_of_two(trace)
        yield from offsets.overflowing(trace, large_tensors)
        if target is Target.ASCEND:
            yield from ascend.large_blocks(trace)
            yield from ascend.full_buffer(trace)
            yield from ascend.filled_loads(trace)
            yield from ascend.scattered(trace)


def _silences(path: str, text: str, module: PythonModule) -> Iterator[_Silence]:
    if not _COMMENT.search(text):
        return
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT and (match := _COMMENT.search(token.string)):
            line = token.start[0]
            names = re.findall(r"[^\s,，]+", match["rules"] or "")
            rules = frozenset(_rule(f"{path}:{line}", name) for name in names) or frozenset(Rule)
            if match["file"]:
                yield _Silence(range(text.count("\n") + 2), rules)
            else:
                yield _Silence(_reach(module, line, token.line.lstrip().startswith("#")), rules)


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
