"""Plant one fault at a time in other people's Triton kernels, and count what the lint catches.

python benchmarks/lint.py FOLDER...
"""

import argparse
import ast
import random
import re
from collections import defaultdict
from pathlib import Path

from ktui.source.lint.linting import lint_source
from ktui.source.lint.violations import Rule, Target
from ktui.source.python_module import PythonModule

BOUNDS = ("mask", "boundary_check")
SIZES = {
    Rule.BLOCK_NOT_POWER_OF_TWO: 96,
    Rule.ASCEND_BLOCK_SIZE: 4096,
    Rule.ASCEND_UNIFIED_BUFFER: 32768,
}


def nodes(tree, kind, pattern=""):
    found = (each for each in ast.walk(tree) if isinstance(each, kind))
    return [each for each in found if not pattern or re.match(pattern, ast.unparse(each))]


def calls(tree, name):
    return [each for each in nodes(tree, ast.Call) if re.fullmatch(name, ast.unparse(each.func))]


def expression(text):
    return ast.parse(text, mode="eval").body


def plants(tree):
    """List the faults to plant, each as its rule and its edits: a node, a field and its value."""
    for kernel in PythonModule(tree).triton_functions:
        yield from access_plants(kernel)
        yield from number_plants(kernel)
        yield from size_plants(tree, kernel)


def access_plants(kernel):
    for call in calls(kernel, "tl.(load|store)"):
        if any(each.arg in BOUNDS for each in call.keywords):
            yield Rule(f"unmasked-{call.func.attr}"), [(call, "keywords", values_of(call))]
        if call.func.attr == "load" and [each.arg for each in call.keywords] == ["mask"]:
            filled = [*call.keywords, ast.keyword("other", expression("0.0"))]
            yield Rule.ASCEND_LOAD_OTHER, [(call, "keywords", filled)]
    if len(lanes := calls(kernel, "tl.arange")) == 1:
        spread = expression(f"tl.ravel(2 * {ast.unparse(lanes[0])})")
        yield Rule.ASCEND_SCATTERED_ACCESS, replacing(lanes[0], spread)
    widened = nodes(kernel, ast.Call, r"tl.program_id\(\w+\).to\(tl.int64\)$")
    if widened and ast.unparse(kernel).count("int64") == len(widened):
        edits = [edit for call in widened for edit in replacing(call, call.func.value)]
        yield Rule.OFFSET_OVERFLOW, edits


def values_of(call):
    return [each for each in call.keywords if each.arg in ("pointer", "value")]


def replacing(call, other):
    return [(call, "func", other.func), (call, "args", other.args)]


def number_plants(kernel):
    exponentials = calls(kernel, r"(tl\.)?(math\.)?exp2?")
    differences = [each for each in exponentials if isinstance(each.args[0], ast.BinOp)]
    shifted = [each for each in differences if isinstance(each.args[0].op, ast.Sub)]
    if shifted and calls(kernel, "tl.max") and calls(kernel, "tl.sum"):
        yield Rule.UNSTABLE_SOFTMAX, [(each, "args", [each.args[0].left]) for each in shifted]
    names = set()
    for loop in nodes(kernel, ast.For):
        names.update(each.target.id for each in nodes(loop, ast.AugAssign, r"\w+ \+="))
    for start in nodes(kernel, ast.Assign, r"\w+ = tl.zeros\(.*tl.float32\)$"):
        if start in kernel.body and start.targets[0].id in names:
            narrow = expression(ast.unparse(start.value).replace("float32", "float16"))
            yield Rule.LOW_PRECISION_ACCUMULATOR, [(start, "value", narrow)]


def size_plants(tree, kernel):
    blocks = {ast.unparse(call.args[1]) for call in calls(kernel, "tl.arange") if call.args[1:]}
    for each in kernel.args.args:
        if each.arg in blocks and each.annotation and calls(kernel, "tl.program_id"):
            yield Rule.BLOCK_NOT_CONSTEXPR, [(each, "annotation", None)]
    for launch in calls(tree, rf"{kernel.name}\[.*\]"):
        for each in (each for each in launch.keywords if each.arg in blocks):
            for rule, size in SIZES.items():
                yield rule, [(each, "value", ast.Constant(size))]


def findings(tree, rule):
    target = Target.ASCEND if rule.startswith("ascend") else Target.CUDA
    report = lint_source("kernel.py", ast.unparse(tree).encode(), target, large_tensors=True)
    return {(each.line, each.message) for each in report.findings if each.rule == rule}


def is_caught(tree, rule, edits):
    before, originals = findings(tree, rule), [getattr(node, field) for node, field, _ in edits]
    for edit in edits:
        setattr(*edit)
    after = findings(tree, rule)
    for (node, field, _), original in zip(edits, originals, strict=True):
        setattr(node, field, original)
    return bool(after - before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--plants", type=int, default=100, help="the most for each rule")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    pool = defaultdict(list)
    for path in sorted(path for folder in options.folders for path in folder.rglob("*.py")):
        tree = ast.parse(path.read_bytes())
        for rule, edits in plants(tree):
            pool[rule].append((tree, rule, edits))
    chance = random.Random(options.seed)
    for rule in Rule:
        picked = chance.sample(pool[rule], min(options.plants, len(pool[rule])))
        print(f"{rule:28} {sum(is_caught(*each) for each in picked)} of {len(picked)}", flush=True)


if __name__ == "__main__":
    main()
