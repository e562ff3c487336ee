"""Finding a kernel's knobs, naming them, and editing their text."""

import ast
from textwrap import dedent

import pytest

from ktui.errors import InputError
from ktui.model.knobs import AS_IS, ConfigList, Knob, KnobKind, KnobSetting, TunerConfig
from ktui.source.knobs.finding import Knobs

HEAD = """\
import triton
import triton.language as tl
"""
KERNEL = """
@triton.jit
def kernel(x, n, BLOCK: tl.constexpr):
    tile = tl.program_id(0) * BLOCK
"""
TUNED = """
@triton.jit
def kernel(x, n, BM: tl.constexpr, EVEN: tl.constexpr):
    pass
def run(x, n):
    kernel[grid](x, n, EVEN=True)
"""
CONFIGS = (
    TunerConfig(0, {"BM": 64}, {"num_warps": 8}),
    TunerConfig(5, {"BM": 32, "MODE": "a"}, {}, hook="zero"),
)
FIRST = 'triton.Config({"BM": 64}, num_warps=8)'
SECOND = 'triton.Config({"BM": 32, "MODE": "a"}, pre_hook=zero)'


def python(text, function="run", kernel=KERNEL):
    return Knobs({"k.py": (HEAD + kernel + dedent(text)).encode()}, "k.py", function)


def cuda(text, function="run"):
    return Knobs({"k.cu": dedent(text).encode()}, "k.cu", function)


def after(knobs, keep_lines=False, **values):
    (content,) = knobs.edited(KnobSetting(values), keep_lines).values()
    return content.decode().removeprefix(HEAD + KERNEL)


def names(knobs):
    return [each.name for each in knobs.found if not each.name.endswith(("num_ctas", "maxnreg"))]


def refusal(call, *arguments):
    with pytest.raises(InputError) as raised:
        call(*arguments)
    return str(raised.value)


def test_the_likeliest_knobs_come_first():
    knobs = python("""\
        EPS = 1e-5
        UNUSED_BLOCK = 8
        def run(x, n):
            out = empty(n)
            kernel[grid](x * EPS, n, 128, num_warps=8)
        """)
    assert knobs.found == (
        Knob("BLOCK", KnobKind.ARGUMENT, "k.py", 11, "128", (32, 64, 128, 256, 512)),
        Knob("num_warps", KnobKind.LAUNCH, "k.py", 11, "8", (2, 4, 8, 16)),
        Knob("num_stages", KnobKind.LAUNCH, "k.py", 11, "", (1, 2, 3, 4, 5)),
        Knob("EPS", KnobKind.CONSTANT, "k.py", 7, "1e-5"),
        Knob("num_ctas", KnobKind.LAUNCH, "k.py", 11),
        Knob("maxnreg", KnobKind.LAUNCH, "k.py", 11, is_computed=True),
    )
    assert knobs.named("UNUSED_BLOCK").line == 8
    assert knobs.edited(KnobSetting({"BLOCK": 128, "EPS": 0.00001})) == {}


@pytest.mark.parametrize(
    ("before", "passed"),
    [
        ("BLOCK = <64>\ndef run(x):\n", "BLOCK"),
        ("T: tl.constexpr = tl.constexpr(<64>)  # why\ndef run(x):\n", "T"),
        ("BM, BN = 32, <4 * 16>\ndef run(x):\n", "BN"),
        ("class Sizes:\n    T = <64>\ndef run(x):\n", "Sizes.T"),
        ("def run(x, *, block=<64>):\n", "block"),
        ("T = <64>\ndef run(x, block=T):\n", "block"),
        ("def run(x):\n    BLOCK = <triton.next_power_of_2(n)>\n", "BLOCK"),
        ("def run(x):\n    BLOCK = <64>\n    BLOCK = min(BLOCK, n)\n", "BLOCK"),
        ("def run(x):\n    if x: BLOCK = <64>\n    else: BLOCK = <64>\n", "BLOCK"),
        ("def run(x):\n    inner(x, BLOCK=<64>)\ndef inner(x, BLOCK=32):\n", "BLOCK"),
        ("def run(x, BLOCK=None):\n    if not BLOCK: BLOCK = <64>\n", "BLOCK"),
        ("def run(x):\n    rows, n = x.shape\n", "<n>"),
        ("def run(x):\n", "BLOCK=<64>"),
    ],
)
def test_an_argument_is_edited_where_it_is_first_stated(before, passed):
    marked = f"{before}    kernel[grid](x, n, {passed})\n"
    parts = marked.replace(">", "<").split("<")
    knobs = python("".join(parts))
    assert after(knobs, BLOCK=256) == "256".join(parts[::2])


def test_a_class_is_an_entry_with_its_attributes():
    text = """\
class Model:
    def __init__(self):
        self.block = 64
    def forward(self, x):
        kernel[grid](x, 1, self.block)
"""
    knobs = python(text, "Model")
    assert names(knobs) == ["block", "num_warps", "num_stages"]
    assert after(knobs, BLOCK=8) == text.replace("64", "8")


def test_an_unpacked_size_is_set_before_the_grid_uses_it():
    start = "def run(x, n):\n    BLOCK, num_warps = settings(n)"
    launch = "\n    kernel[(n // BLOCK,)](x, n, BLOCK, num_warps={})\n"
    knobs = python(f"{start}  # why{launch.format('num_warps')}")
    end = launch.format(2)
    assert after(knobs, BLOCK=8, num_warps=2) == f"{start}  # why\n    BLOCK = 8{end}"
    assert after(knobs, True, BLOCK=8, num_warps=2) == f"{start}; BLOCK = 8  # why{end}"


def test_a_default_that_every_launch_overrides_is_left():
    kernel = "@triton.jit\ndef kernel(x, BM: tl.constexpr = 8, BN: tl.constexpr = 16): pass\n"
    knobs = python("def run(x): kernel[grid](x, 32)\n", kernel=kernel)
    assert [knobs.named(each).kind for each in ("BM", "BN")] == ["argument", "default"]
    expected = HEAD + kernel.replace("16", "2") + "def run(x): kernel[grid](x, 1)\n"
    assert after(knobs, BM=1, BN=2) == expected


def test_a_heuristic_is_edited_as_it_overrides_the_launch():
    text = '@triton.heuristics({{"BLOCK": {}, "num_warps": lambda a: {}}})' + KERNEL
    launch = "def run(x): kernel[grid](x, 1)\n"
    knobs = python(launch, kernel=text.format("pick", 'a["n"] // 64'))
    assert after(knobs, BLOCK=8, num_warps=2) == HEAD + text.format("lambda args: 8", 2) + launch


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("x, (1 + 2)", "x, (1 + 2), num_warps=8, num_stages=2"),
        ("x, 1,", "x, 1, num_warps=8, num_stages=2,"),
        ("x, num_stages=f(x)", "x, num_stages=2, num_warps=8"),
        ("\n\tx  # a, (b\n", "\n\tx, num_warps=8, num_stages=2  # a, (b\n"),
        ("\n\tx,  # why\n", "\n\tx,  # why\n\tnum_warps=8,\n\tnum_stages=2,\n"),
        ("x, **plain", "x, **plain, num_warps=8, num_stages=2"),
        ("x, **options", "x, **dict(options, num_warps=8, num_stages=2)"),
    ],
)
def test_launch_options_are_inserted(given, expected):
    text = "def run(x, **options):\n    plain = {{}}\n    kernel[grid]({})\n"
    knobs = python(text.format(given))
    assert after(knobs, num_warps=8, num_stages=2) == text.format(expected)
    kept = after(knobs, True, num_warps=8, num_stages=2)
    assert ast.dump(ast.parse(kept)) == ast.dump(ast.parse(text.format(expected)))
    assert kept.count("\n") == text.format(given).count("\n")


def test_one_name_sets_every_launch_that_has_the_same_value_and_says_so():
    text = "def run(x):\n    if x: kernel[a](x, {0})\n    else: wrap_triton(kernel)[b](x, {0})\n"
    knobs = python(text.format("1, 16"))
    assert after(knobs, BLOCK=8, num_warps=1) == text.format("1, 8, num_warps=1")
    assert knobs.caveats(KnobSetting({"BLOCK": 8, "num_warps": 4})) == [
        "BLOCK is set in several places. ktui cannot tell if the cases reach k.py:8, k.py:9."
    ]


def test_a_name_with_a_value_for_each_branch_is_a_knob_for_each():
    text = """\
template <int BN> void k() {}
void run(int n) {
    if (n >= 128) { const int BN = 128; k<BN>(); }
    else { const int BN = 64; k<BN>(); }
}
"""
    knobs = cuda(text)
    assert [(each.name, each.today) for each in knobs.found] == [
        *(("line3.BN", "128"), ("line4.BN", "64"))
    ]
    assert [bool(each.proposed) for each in knobs.found] == [True, False]
    assert refusal(knobs.named, "BN").endswith("Choose: line3.BN, line4.BN.")
    assert after(knobs, **{"line3.BN": 32}) == text.replace("BN = 128", "BN = 32")
    assert "k.cu:3" in knobs.caveats(KnobSetting({"line3.BN": 32}))[0]


def test_an_option_that_is_left_out_has_tritons_value_and_a_computed_one_can_stay():
    knobs = python("def run(x, n):\n    kernel[grid](x, n, 64, num_warps=pick(n))\n")
    assert knobs.edited(KnobSetting({"num_stages": 3, "num_warps": AS_IS})) == {}
    assert knobs.caveats(KnobSetting({"num_stages": 2, "BLOCK": 32, "num_warps": AS_IS})) == []
    assert knobs.caveats(KnobSetting({"num_warps": 8})) == [
        "num_warps is no longer computed at k.py:8, so sizes that no case has get 8 too."
    ]


def test_two_kernels_need_qualified_names():
    knobs = python("""\
        @triton.jit
        def back(x): pass
        WARPS = 2
        class Norm:
            def forward(ctx, x): kernel[grid](x, 1, 64)
            def backward(ctx, x): back[grid](x, num_warps=WARPS)
        """, "Norm.apply")  # fmt: skip
    assert refusal(knobs.named, "num_warps") == (
        "Several knobs are called num_warps. Choose: WARPS, kernel.num_warps."
    )
    assert knobs.named("back.num_warps").name == "WARPS"
    assert knobs.named("k.kernel.BLOCK").name == "BLOCK"
    assert refusal(knobs.named, "blok") == "No knob is called blok. Did you mean BLOCK?"
    assert refusal(knobs.named, "zzz").startswith("No knob is called zzz. There are: WARPS, BLOCK")


def test_names_are_followed_through_a_package():
    source = {
        "src/lib/__init__.py": "from .ops import *\nfrom .other import BLOCK as B\n",
        "src/lib/ops.py": HEAD + KERNEL,
        "src/lib/sizes.py": "BLOCK = 64\nSTEP = 1\n",
        "src/lib/other.py": "BLOCK = 8\nSTEP = 2\nRARE = 3\n",
        "src/lib/broken.py": "RARE = (\n",
        "src/lib/entry.py": "from lib import kernel\nfrom . import sizes\n"
        "def run(x): kernel[grid](x, 1, sizes.BLOCK)\n",
        "weights.bin": "RARE\0",
    }
    frozen = {path: text.encode() for path, text in source.items()}
    knobs = Knobs(frozen, "src/lib/entry.py", "run")
    assert names(knobs) == ["num_warps", "num_stages", "BLOCK"]
    assert knobs.edited(KnobSetting({"BLOCK": 16, "RARE": 4})) == {
        "src/lib/sizes.py": b"BLOCK = 16\nSTEP = 1\n",
        "src/lib/other.py": b"BLOCK = 8\nSTEP = 2\nRARE = 4\n",
    }
    assert knobs.named("other.BLOCK").today == "8"
    assert refusal(knobs.named, "STEP").endswith("Choose: sizes.STEP, other.STEP.")
    assert Knobs(frozen, "src/lib/broken.py", "run").found == ()


@pytest.mark.parametrize(
    ("name", "today", "proposed"),
    [
        ("BLOCK_SIZE_M", 128, (32, 64, 128, 256)),
        ("BK", 32, (16, 32, 64, 128)),
        ("GROUP_M", 8, (2, 4, 8, 16, 32)),
        ("ROWS_PER_STEP", 1, (1, 2, 4)),
        ("kThreads", 512, (128, 256, 512, 1024)),
        ("VEC", 4, (1, 2, 4, 8)),
        ("STAGES", 7, (4, 5, 6, 7, 8)),
        *((name, 32, ()) for name in ("WARP_SIZE", "HEAD_DIM", "N", "HAS_BLOCK", "TMA_WARP")),
        ("BLOCK", True, ()),
        ("BLOCK_SEQ", 4, (1, 2, 4, 8, 16)),
        ("k_bucket_size", 1024, (256, 512, 1024, 2048, 4096)),
        ("BLOCK_M", "128 if big() else 64", (32, 64, 128, 256)),
    ],
)
def test_values_are_proposed_for_sizes_only(name, today, proposed):
    assert python(f"{name} = {today}\n").named(name).proposed == proposed


def test_text_is_a_string_or_a_name_and_never_code():
    knobs = python("MODE = 'ieee'\nTYPE = tl.float16\nFAST = 1\n")
    assert after(knobs, MODE="a'\n%s", TYPE="tl.float32", FAST=True) == (
        'MODE = "a\'\\n%s"\nTYPE = tl.float32\nFAST = True\n'
    )
    for value in ("f()", "a b", "a\n", "lambda", "", "a::b", float("inf")):
        assert refusal(knobs.edited, KnobSetting({"TYPE": value})).startswith("TYPE cannot be")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffA, BLOCK = 'é算', 64\r\n".encode(),
        "# coding: gbk\nA, BLOCK = '算子', 64  # 算子\n".encode("gbk"),
        "# coding: latin-1\r\x0c\rif 1:\r\tA, BLOCK = 'é\x85', 64".encode("latin-1"),
    ],
)
def test_no_other_byte_changes(content):
    edited = Knobs({"k.py": content}, "k.py", "run").edited(KnobSetting({"BLOCK": 128}))
    assert edited == {"k.py": content.replace(b"64", b"128")}


def test_added_lines_end_as_the_others_do():
    text = (HEAD + KERNEL + "def run(x):\n  kernel[g](\n    x,\n{}  )\n").replace("\n", "\r\n")
    knobs = Knobs({"k.py": text.format("").encode()}, "k.py", "run")
    assert after(knobs, num_warps=2) == text.format("    num_warps=2,\r\n")


def relisted(text, configs, keep_lines=False):
    setting = KnobSetting(lists=(ConfigList("k.py", "kernel", configs),))
    content = python(TUNED, kernel=text).edited(setting, keep_lines)["k.py"]
    return content.decode().removeprefix(HEAD).removesuffix(TUNED)


@pytest.mark.parametrize("decorator", ["triton.autotune(made(), [])", "cached(configs=made())"])
def test_a_tuned_kernels_keys_and_options_are_config_knobs(decorator):
    knobs = python(TUNED, kernel=f"@{decorator}")
    assert names(knobs) == ["BM", "num_warps", "num_stages", "EVEN"]
    assert knobs.named("BM") == Knob("BM", KnobKind.CONFIG, "k.py", 3, tuner="kernel")


def test_an_autotune_list_is_replaced():
    text = "@triton.autotune(\n    configs={},\n    key=[],\n)"
    old = text.format("[\n        a,  # why\n        b,\n    ]")
    assert relisted(old, CONFIGS[:1]) == text.format(f"[{FIRST}]")
    assert relisted(old, CONFIGS) == text.format(f"[\n        {FIRST},\n        {SECOND},\n    ]")
    assert relisted(old, CONFIGS, True) == text.format(f"([{FIRST}, {SECOND}]\n\n\n)")


@pytest.mark.parametrize(
    ("text", "old", "is_lost"),
    [
        ("pick({})", "[triton.Config({}), triton.Config({})]", False),
        ("list(filter(fits, {}))", "[triton.Config({'BM': m}) for m in SIZES]", False),
        ("{}", "made([64, 128])", True),
    ],
)
def test_a_call_around_a_list_stays_and_the_loss_of_any_other_is_named(text, old, is_lost):
    text = f"@triton.autotune({text}, key=[])"
    assert relisted(text.format(old), CONFIGS[:1]) == text.format(f"[{FIRST}]")
    setting = KnobSetting(lists=(ConfigList("k.py", "kernel", CONFIGS),))
    caveats = python(TUNED, kernel=text.format(old)).caveats(setting)
    assert [old in each for each in caveats] == [True] * is_lost


def test_a_named_list_is_edited_unless_something_else_uses_it():
    text = "ALL = {}\n{}@triton.autotune({}, key=[])"
    assert relisted(text.format("f()", "", "ALL"), CONFIGS[:1]) == text.format(
        f"[{FIRST}]", "", "ALL"
    )
    shared = text.format("f()", "ALL += g()\n", "{}")
    assert relisted(shared.format("ALL"), CONFIGS[:1]) == shared.format(f"[{FIRST}]")


def test_config_is_spelt_as_the_file_spells_it():
    text = "from triton import Config as C\n@triton.autotune({}, key=[])"
    assert relisted(text.format("[C({})]"), CONFIGS[:1]) == text.format(
        '[C({"BM": 64}, num_warps=8)]'
    )


def test_configs_that_cannot_be_written_are_picked_by_index():
    text = "@triton.autotune({}, key=[])"
    picked = tuple(TunerConfig(index, {}, {}, is_literal=False) for index in (3, 7))
    old = text.format("a + b")
    assert relisted(old, picked) == text.format("[(a + b)[i] for i in (3, 7)]")
    assert relisted(old, (picked[0], CONFIGS[0])) == text.format(
        f"[(a + b)[i] for i in (3,)] + [{FIRST}]"
    )
    assert refusal(relisted, "", picked) == "k.py has no autotune list for kernel."


@pytest.mark.parametrize(
    ("marked", "kind"),
    [
        ("static constexpr unsigned A = 1, TILE = @64@u;", "constexpr"),
        ("namespace n { struct S { static const int TILE{@64@}; }; }", "constexpr"),
        ("constexpr std::size_t TILE{@64@UL};", "constexpr"),
        ("void f() { if (a) { const int TILE = @64@; } else { int TILE = @64@; } }", "constexpr"),
        ("constexpr int TILE = @(a < b) ? f<1, 2>() : 1 << 3@;", "constexpr"),
        ("auto TILE = Int<@64@>{};", "constexpr"),
        ("\ufeff#define TILE @64@\r\n", "define"),
        ("#ifndef TILE\n#  define TILE (@0x40@) // é\n#endif", "define"),
        ("#if A\n#define TILE @64@\n#else\n#define TILE @64@\n#endif", "define"),
        (
            '// int TILE = 1;\n/*\n#define TILE 2\n*/ f("int TILE = 3;");\n#define TILE @4@',
            "define",
        ),
        (
            "template <class T, int TILE> void k(); void f() { k<V<a, b>, @64@><<<1, 1>>>(); }",
            "template",
        ),
        ("template <const int TILE = @64@> void k() {} void f() { k<<<1, 1>>>(); }", "template"),
        ("template <int TILE = 8> struct S {}; template <> struct S<1> {}; S<@64@> s;", "template"),
        ("template <int TILE> void k() {} void f() { const int N = @64@; k<N>(); }", "constexpr"),
    ],
)
def test_cpp_knobs(marked, kind):
    parts = marked.split("@")
    knobs = cuda("".join(parts))
    assert knobs.named("TILE").kind == kind
    assert after(knobs, TILE=128) == "128".join(parts[::2])


def test_cpp_values_stay_valid():
    text = "#define EPS {}\n#define TYPE {}\nconstexpr bool FAST = {};\nconst int N = 4;\n"
    knobs = cuda(text.format("1e-5f", "float", "false"))
    assert after(knobs, EPS=1, TYPE="cute::half_t", FAST=True) == (
        text.format("1.0f", "cute::half_t", "true")
    )
    for values in ({"N": 1.5}, {"TYPE": "int; x"}):
        assert "cannot be" in refusal(knobs.edited, KnobSetting(values))


def test_cpp_knobs_are_those_that_the_entry_reaches():
    knobs = cuda("""\
        #define WARP_SIZE 32
        template <int BM> __global__ void __launch_bounds__(256) k() {
            const int block_row = blockIdx.x * WARP_SIZE;
            for (int tile = 2; tile < BM; ++tile) {}
        }
        void other() { const int threads = 64; k<8><<<1, threads>>>(); }
        extern "C" void run() { const int threads = 256; k<64><<<1, threads>>>(); }
        """)
    assert knobs.found == (
        Knob("threads", KnobKind.CONSTEXPR, "k.cu", 7, "256", (64, 128, 256, 512, 1024)),
        Knob("BM", KnobKind.TEMPLATE, "k.cu", 7, "64", (16, 32, 64, 128, 256)),
        Knob("WARP_SIZE", KnobKind.DEFINE, "k.cu", 1, "32"),
    )
    assert knobs.named("other::threads").today == "64"


def test_cuda_in_a_python_string():
    text = '''\
STEP = 2
source = f"""  // 算子
#define TILE 16
__global__ void k() {{ const int step = {STEP}; const int threads = 256; }}
"""
module = load_inline(cuda_sources=source)
def run(x): module.k(x)
'''
    knobs = python(text)
    assert [(each.name, each.line) for each in knobs.found] == [
        ("TILE", 9),
        ("threads", 10),
        ("STEP", 7),
    ]
    assert after(knobs, TILE=8, threads=64) == text.replace("16", "8").replace("256", "64")


def test_knobs_that_share_a_place_are_not_offered_together():
    text = """\
template <int TILE> void load() {}
void run() { constexpr int BM = 64, BN = 64; load<BM>(); load<BN>(); }
"""
    knobs = cuda(text)
    assert [(each.name, each.proposed[0]) for each in knobs.found] == [("BM", 16), ("BN", 16)]
    assert after(knobs, TILE=8) == text.replace("64", "8")
    assert refusal(knobs.edited, KnobSetting({"TILE": 8, "BM": 16})) == (
        "Two knobs edit k.cu:2. Vary only one of them."
    )
