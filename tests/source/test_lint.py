"""Each rule finds its fault when it is planted in a right kernel, and passes what only looks so."""

import ast
import re

import pytest
from driving import driving
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import SPEC, TRITON

from ktui.errors import InputError
from ktui.loop.measure.linting import lint_paths
from ktui.loop.setup import template
from ktui.source.lint.linting import lint_source
from ktui.source.lint.violations import Rule, Target

GELU, SOFTMAX, NORM, MATMUL = (
    template(f"scaffolds/{kind}/kernel.py") for kind in ("gelu", "softmax", "layer-norm", "matmul")
)
NPU_GELU, NPU_SOFTMAX, NPU_NORM, NPU_MATMUL = (
    template(f"scaffolds/{kind}/ascend.py") for kind in ("gelu", "softmax", "layer-norm", "matmul")
)
LOAD, WIDE = "x_ptr + offsets, mask=mask", "tl.program_id(0).to(tl.int64)"
UNMASKED = GELU.replace(LOAD, "x_ptr + offsets")


def found(source, target=Target.CUDA, **options):
    return lint_source("kernel.py", source.encode(), target, **options).findings


def rules(source, target=Target.CUDA, **options):
    return [each.rule for each in found(source, target, **options)]


def kernel(body, host="", signature="x, out, n, H, BLOCK: tl.constexpr"):
    lines = "".join(f"    {line}\n" for line in body.split("; "))
    launcher = f"def run(x, out, n, H):\n    {host}\n" if host else ""
    return f"import triton\n@triton.jit\ndef kernel({signature}):\n{lines}{launcher}"


# A right kernel, the text to replace, what replaces it, the rule, and text on the reported line.
FAULTS = [
    (GELU, LOAD, "x_ptr + offsets", "unmasked-load", "tl.load"),
    (GELU, "out, mask=mask", "out", "unmasked-store", "tl.store"),
    (GELU, LOAD, "x_ptr + offsets, offsets <= n", "unmasked-load", "tl.load"),
    (GELU, LOAD, "x_ptr + offsets, tl.arange(0, BLOCK) < n", "unmasked-load", "tl.load"),
    (NORM, "bias_ptr + col, mask=mask", "bias_ptr + col", "unmasked-load", "bias ="),
    (MATMUL, "(m < M) & (k[None, :] < K)", "m < M", "unmasked-load", "a = "),
    (MATMUL, "(m < M) & (n < N)", "(m < M) | (n < N)", "unmasked-store", "tl.store"),
    (NPU_GELU, LOAD, "x_ptr + offsets", "unmasked-load", "tl.load"),
    (NPU_SOFTMAX, "total, mask=col < cols", "total", "unmasked-store", "tl.store"),
    (SOFTMAX, "x - tl.max(x, axis=0)", "x", "unstable-softmax", "tl.exp"),
    (SOFTMAX, "tl.max(", "tl.min(", "unstable-softmax", "tl.exp"),
    (NPU_SOFTMAX, "tl.exp(x - peak)", "tl.exp(x)", "unstable-softmax", "tl.store"),
    (MATMUL, "), tl.float32)", "), tl.float16)", "low-precision-accumulator", "tl.zeros"),
    (MATMUL, "b, total)", "b, total, out_dtype=tl.float16)", "low-precision-accumulator", "dot"),
    (
        NPU_NORM,
        "squares = tl.zeros((BLOCK,), tl.float32)",
        "squares = tl.zeros((BLOCK,), tl.bfloat16)",
        "low-precision-accumulator",
        "squares =",
    ),
    (GELU, "BLOCK: tl.constexpr", "BLOCK", "block-not-constexpr", "tl.arange"),
    (GELU, "BLOCK = 1024", "BLOCK = 1000", "block-not-power-of-two", "BLOCK = 1000"),
    (MATMUL, "128, 128, 32", "128, 96, 32", "block-not-power-of-two", "128, 96"),
    (
        NORM,
        f"{WIDE} * cols",
        "(tl.program_id(0) * cols).to(tl.int64)",
        "offset-overflow",
        "offsets =",
    ),
    (NORM, f"{WIDE} * cols", "tl.program_id(0) * (1 << 20)", "offset-overflow", "offsets ="),
    (NPU_GELU, "BLOCK = 1024", "BLOCK = 2048", "ascend-block-size", "BLOCK = 2048"),
    (NPU_MATMUL, "64, 64, 64", "128, 128, 64", "ascend-unified-buffer", "for start"),
    (NPU_GELU, LOAD, f"{LOAD}, other=0.0", "ascend-load-other", "tl.load"),
    (NPU_GELU, LOAD, "x_ptr + 2 * offsets, mask", "ascend-scattered-access", "tl.load"),
    (
        NPU_GELU,
        LOAD,
        "x_ptr + tl.load(out_ptr + offsets, mask), mask",
        "ascend-scattered-access",
        "tl.load",
    ),
]


@pytest.mark.parametrize(
    ("right", "old", "new", "rule", "where"), FAULTS, ids=[each[3] for each in FAULTS]
)
def test_a_planted_fault_is_found_on_its_line_and_can_be_silenced(right, old, new, rule, where):
    target = Target.ASCEND if rule.startswith("ascend") else Target.CUDA
    assert right.count(old) == 1 and not found(right, target)
    wrong = right.replace(old, new)
    [finding] = found(wrong, target)
    lines = wrong.split("\n")
    assert finding.rule == rule and where in lines[finding.line - 1]
    assert bool(found(wrong)) == (target is Target.CUDA)
    lines[finding.line - 1] += f"  {finding.silence}"
    report = lint_source("kernel.py", "\n".join(lines).encode(), target)
    assert (report.findings, report.silenced) == ((), 1)


def test_every_rule_is_planted():
    assert {each[3] for each in FAULTS} == {rule.value for rule in Rule}


AT = "at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)"
ROUNDED_UP = "kernel[(triton.cdiv(n, 64),)](x, out, n, H, 64)"
POINTER = "p = tl.make_block_ptr(x, (n,), (1,), (tl.program_id(0) * BLOCK,), (BLOCK,), (0,))"
ROW = "v = tl.load(x + tl.arange(0, BLOCK))"
# What is right, and the edit that makes it wrong.
LOOKALIKES = {
    "an exact grid": (
        kernel(f"{AT}; tl.load(x + at)", "kernel[(n // 64,)](x, out, n, H, 64)"),
        ("n // 64", "(n + 63) // 64"),
    ),
    "an assertion on the host": (
        kernel(f"{AT}; tl.load(x + at)", f"assert n % 64 == 0; {ROUNDED_UP}"),
        ("n % 64 == 0", "n > 0"),
    ),
    "a check before a launcher": (
        kernel(f"{AT}; tl.load(x + at)", "launch(kernel if n % BLOCK == 0 else other)"),
        ("n % BLOCK == 0", "n > 0"),
    ),
    "a branch for whole blocks": (
        kernel(f"{AT}; if n % BLOCK == 0: tl.load(x + at)", ROUNDED_UP),
        ("n % BLOCK == 0", "tl.program_id(1) % H < 2"),
    ),
    "a block pointer's check": (
        kernel(f"{POINTER}; tl.load(p, boundary_check=(0,))", ROUNDED_UP),
        (", boundary_check=(0,)", ""),
    ),
    "several blocks for a program": (
        kernel(f"{AT}; tl.load(x + at, at < n)".replace("* BLOCK", "* BLOCK * 4"), ROUNDED_UP),
        (", at < n", ""),
    ),
    "a grid of heads": (
        kernel(
            f"{AT}; tl.load(x + at)",
            "chunks = triton.cdiv(n, 64); kernel[(x.shape[0] * x.shape[1],)](x, out, n, H, 64)",
        ),
        ("x.shape[0] *", "chunks *"),
    ),
    "the blocks before a program's own": (
        kernel(
            "for i in range(0, tl.program_id(0) * BLOCK, BLOCK):; "
            "    at = i + tl.arange(0, BLOCK);     tl.load(x + at, at < n);     tl.load(out + at)"
        ),
        ("tl.program_id(0) * BLOCK", "n"),
    ),
    "scratch rows of one block": (
        kernel(f"{AT}; tl.load(x + tl.program_id(1) * BLOCK * H * BLOCK + at)", ROUNDED_UP),
        ("BLOCK * H * BLOCK", "n"),
    ),
    "a sigmoid": (
        kernel(f"{ROW}; tl.store(out, tl.exp(v) / (1 + tl.exp(v)))", signature="x, out, BLOCK"),
        ("(1 + tl.exp(v))", "tl.sum(tl.exp(v))"),
    ),
    "a stored maximum": (
        kernel(f"{ROW}; e = tl.exp(v - tl.load(out)); tl.store(out, e / tl.sum(e))"),
        (" - tl.load(out)", ""),
    ),
    "scores with a cap": (
        kernel(
            f"{ROW}; if H: v = 2 * v; v = tl.where(v > n, 30 * tanh(v), float('-inf')); "
            "tl.store(out, tl.log(tl.sum(tl.exp(v))))"
        ),
        ("if H: v = 2 * v\n    v = tl.where", "if H: v = tl.where"),
    ),
    "a running maximum in fp16": (
        kernel("s = tl.zeros((8,), tl.float16); for i in range(n): s = tl.maximum(s, tl.load(x))"),
        ("tl.maximum(s, tl.load(x))", "s + tl.load(x)"),
    ),
    "an index that is widened in time": (
        kernel("i = (tl.program_id(0) * H).to(tl.int64); tl.load(x + i); tl.load(out + i * n)"),
        ("i * n", "i"),
    ),
    "a row of ordinary length": (
        kernel("tl.load(x + tl.program_id(0) * cols)", signature="x, cols"),
        ("cols", "vocab_size"),
    ),
    "autotuned sizes": (
        kernel("tl.arange(0, BLOCK)").replace(
            "@", "@triton.autotune([triton.Config({'BLOCK': b}) for b in (32, 64)], ['n'])\n@"
        ),
        ("64", "48"),
    ),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_what_only_looks_wrong_is_passed(name):
    right, edit = LOOKALIKES[name]
    assert rules(right) == []
    assert len(rules(right.replace(*edit))) == 1


def test_any_32_bit_offset_is_reported_for_large_tensors():
    narrow = NORM.replace(WIDE, "tl.program_id(0)")
    assert (rules(narrow), rules(narrow, large_tensors=True)) == ([], ["offset-overflow"])


def test_the_unified_buffer_is_estimated_from_the_tiles():
    [finding] = found(NPU_MATMUL.replace("64, 64, 64", "128, 128, 64"), Target.ASCEND)
    assert f"about {4 * (128 * 64 + 64 * 128 + 128 * 128) // 1024} KB" in finding.message


@pytest.mark.parametrize(
    ("old", "new", "is_silenced"),
    [
        ("    x = tl", "    # ktui: ignore[unmasked-load]\n    x = tl", True),
        ("constexpr):", "constexpr):  # ktui: ignore[offset-overflow, unmasked-load]", True),
        ("@triton.jit", "# ktui: ignore\n@triton.jit", True),
        ("return out", "return out  # ktui: ignore-file[unmasked-load]", True),
        ("    x = tl", "    # ktui: ignore[unmasked-store]\n    x = tl", False),
        ("offsets < n", "offsets < n  # ktui: ignore", False),
        ("import torch", "'# ktui: ignore-file'", False),
    ],
)
def test_how_far_a_comment_reaches(old, new, is_silenced):
    assert rules(UNMASKED.replace(old, new)) == ([] if is_silenced else ["unmasked-load"])


@pytest.mark.parametrize(
    "content",
    [
        UNMASKED.replace("\n", "\r\n").encode("utf-8-sig"),
        (UNMASKED.replace('"""GELU', "# coding: gbk") + "# 算子").encode("gbk"),
        UNMASKED.replace("as tl", "as lang").replace("tl.", "lang.").encode(),
        UNMASKED.replace("import torch", "raise SystemExit").encode(),
    ],
    ids=["windows", "gbk", "alias", "never run"],
)
def test_other_spellings_read_the_same(content):
    [finding] = lint_source("kernel.py", content).findings
    assert (finding.rule, finding.line) == ("unmasked-load", found(UNMASKED)[0].line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x = 1\ndef f(:\n", "kernel.py:2: invalid syntax"),
        (GELU.encode("utf-16"), "not UTF-8"),
        (b"# ktui: ignore[unmasked]", "kernel.py:1: there is no rule unmasked"),
        (b"x = " + b"1 + " * 50_000 + b"1", "nested too deeply"),
    ],
    ids=["syntax", "utf-16", "rule", "depth"],
)
def test_unreadable_source_names_the_cause(content, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        lint_source("kernel.py", content)


@settings(max_examples=40)
@given(st.sampled_from([NPU_SOFTMAX, MATMUL]), st.randoms(use_true_random=False))
def test_a_half_edited_kernel_gives_findings_on_its_own_lines(source, random):
    tree = ast.parse(source)
    calls = [each for each in ast.walk(tree) if isinstance(each, ast.Call)]
    for call in random.sample(calls, 4):
        call.args = random.sample(call.args, random.randint(0, len(call.args)))
    text = ast.unparse(tree)
    for each in found(text, Target.ASCEND, large_tensors=True):
        assert text.split("\n")[each.line - 1].strip() == each.source


def test_the_command_and_its_exit_status(shop):
    shop.write("right.py", SOFTMAX)
    shop.write("ops/wrong.py", UNMASKED)
    shop.write(".venv/theirs.py", UNMASKED)
    assert shop.json("lint", "right.py") == {"findings": [], "functions": 1, "silenced": 0}
    findings = shop.json("lint", ".", "--target=ascend", status=1)["findings"]
    assert [(each["file"], each["rule"], each["line"]) for each in findings] == [
        ("right.py", "ascend-load-other", 15),
        ("ops/wrong.py", "unmasked-load", 14),
    ]
    said = shop.ktui("lint", "ops/wrong.py").stdout
    assert "ops/wrong.py:14: unmasked-load:" in said and "Pass mask=" in said
    assert "# ktui: ignore[unmasked-load]" in said
    assert "absent.py" in shop.json("lint", "absent.py", status=2)["error"]


def test_a_kernel_is_linted_with_its_imports_and_for_its_target(project):
    project.configure('target = "ascend"')
    project.write("kernel.py", "from rows import softmax as scale")
    project.write("rows.py", SOFTMAX)
    [report] = lint_paths(project.root, ["scale"], None, False)
    assert [(each.file, each.rule) for each in report.findings] == [
        ("rows.py", "ascend-load-other")
    ]


# Right for the spec's sizes, which are whole blocks.
LUCKY = f"import torch\n{TRITON.replace(', mask=at < n))', '))')}\nscale = run\n"


def test_findings_come_first_on_the_command_line_and_stop_nothing(project):
    project.write("kernel.py", LUCKY)
    project.write("spec.py", f'{SPEC}CASES = {{"only": {{"n": 128}}}}')
    done = project.ktui("check", "scale")
    assert done.stderr.startswith("kernel.py:13: unmasked-load:") and done.returncode == 0


async def test_findings_show_in_the_app_while_the_benchmark_starts(project):
    project.write("kernel.py", f"{LUCKY}import time\ntime.sleep(999)\n")
    async with driving(project.root, (80, 24)) as app:
        await app.opens("RunScreen", "b")
        await app.sees("kernel.py:13: unmasked-load:")
        assert not app.app.screen.progress.finished
        await app.opens("Notice", "l")
        await app.sees("# ktui: ignore[unmasked-load]")
        await app.opens("RunScreen", "escape", "x")
        await app.until(lambda: app.app.screen.progress.finished)
        assert "kernel.py:13: unmasked-load:" in app.text
