"""Linting one file: reading it, applying the rules, and honouring its comments."""

import ast
import importlib.util
from collections.abc import Iterator

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.run import LintFinding
from ktui.source.lint.rules import ascend, block_sizes, numerics, offsets, out_of_bounds
from ktui.source.lint.silences import read_silences
from ktui.source.lint.tracing import trace_of
from ktui.source.lint.violations import LintReport, Rule, Target, Violation
from ktui.source.python_module import InvalidPython, NestedTooDeeply, PythonModule, parse_module

_SIZE_LIMIT_MB = 2


def lint_source(
    path: str, content: bytes, target: Target = Target.CUDA, *, large_tensors: bool = False
) -> LintReport:
    """Apply the rules to one file.

    Raises InputError for a file that is not Python, or whose comments name no known rule.
    """
    text = _decoded(path, content)
    try:
        module = PythonModule(parse_module(text))
        violations = _one_per_line(_violations(module, target, large_tensors))
    except (NestedTooDeeply, RecursionError, MemoryError):
        raise InputError(tr("{path} is nested too deeply to lint.", path=path)) from None
    except InvalidPython as error:
        cause = tr("{cause}. The lint reads Triton kernels, in Python.", cause=error.cause)
        raise InputError(f"{path}:{error.line}: {cause}") from error
    silences = list(read_silences(path, text, module))
    kept = [each for each in violations if not any(silence.covers(each) for silence in silences)]
    lines = text.split("\n")
    findings = tuple(_as_finding(each, path, lines[each.line - 1]) for each in kept)
    return LintReport(len(module.triton_functions), findings, len(violations) - len(kept))


def _one_per_line(violations: Iterator[Violation]) -> list[Violation]:
    """The first violation of each rule on each line, in the order of the lines."""
    first: dict[tuple[int, Rule], Violation] = {}
    for violation in violations:
        first.setdefault((violation.line, violation.rule), violation)
    return [first[key] for key in sorted(first)]


def _as_finding(violation: Violation, path: str, source_line: str) -> LintFinding:
    rule, line, message = violation.rule, violation.line, violation.message
    return LintFinding(
        rule.value, path, line, message, source_line.strip(), rule.fix, rule.silencer
    )


def _decoded(path: str, content: bytes) -> str:
    if len(content) > _SIZE_LIMIT_MB << 20:
        raise InputError(tr("{path} is larger than {limit} MB.", path=path, limit=_SIZE_LIMIT_MB))
    try:
        if b"\0" not in content:
            return importlib.util.decode_source(content)
    except (SyntaxError, UnicodeError, LookupError):
        pass
    raise InputError(tr("{path} is not UTF-8, and declares no other encoding.", path=path))


def _called_by_kernels(module: PythonModule) -> set[ast.FunctionDef]:
    called = set()
    for caller in module.triton_functions:
        for node in ast.walk(caller):
            callee = module.triton_function(node.func) if isinstance(node, ast.Call) else None
            if callee and callee is not caller:
                called.add(callee)
    return called


def _violations(module: PythonModule, target: Target, large_tensors: bool) -> Iterator[Violation]:
    """What every rule finds in every kernel. A new rule is called from here."""
    inlined = _called_by_kernels(module)
    for function in module.triton_functions:
        trace = trace_of(module, function)
        if function in inlined and not trace.launches.are_seen:
            continue  # It is judged where it is called, with what its caller passes.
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
