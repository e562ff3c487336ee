"""The scaffolds. Each has a folder of files in `memory_templates/scaffolds/`."""

from dataclasses import dataclass

from ktui.language import translatable


@dataclass(frozen=True)
class Scaffold:
    """A kernel to start from. `kind` names it on the command line, and its folder."""

    kind: str
    toolkit: str
    summary: str
    tensors: str
    """Shapes, dtypes and layouts for the memory file, in symbols that suit either language."""

    @property
    def function(self) -> str:
        """Its host function, and the kernel's name unless another is given."""
        return self.kind.replace("-", "_")

    @property
    def is_triton(self) -> bool:
        return self.toolkit == "Triton"


_ALL = (
    Scaffold("gelu", "Triton", translatable("element-wise GELU"), "`x[n] → out[n]`, fp16"),
    Scaffold(
        "softmax",
        "Triton",
        translatable("softmax over rows"),
        "`x[rows, cols] → out[rows, cols]`, fp16",
    ),
    Scaffold(
        "layer-norm",
        "Triton",
        translatable("layer norm with weight and bias"),
        "`x[rows, cols], weight[cols], bias[cols] → out[rows, cols]`, fp16",
    ),
    Scaffold(
        "matmul",
        "Triton",
        translatable("tiled matrix product"),
        "`a[m, k], b[k, n] → c[m, n]`, fp16",
    ),
    Scaffold(
        "vector-add", "CUDA", translatable("sum of two vectors"), "`x[n], y[n] → out[n]`, fp32"
    ),
    Scaffold(
        "reduction", "CUDA", translatable("sum of a vector's elements"), "`x[n] → out[]`, fp32"
    ),
    Scaffold(
        "transpose",
        "CUDA",
        translatable("naive transpose"),
        "`x[rows, cols] → out[cols, rows]`, fp32",
    ),
    Scaffold(
        "tiled-copy",
        "CuTe",
        translatable("copy, tile by tile"),
        "`x[rows, cols] → out[rows, cols]`, fp32",
    ),
)
SCAFFOLDS = {each.kind: each for each in _ALL}
