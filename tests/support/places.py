"""Where the checkout and the tests' data lie."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SUPPORT = ROOT / "tests/support"
DATA = ROOT / "tests/data"
KERNELS = DATA / "kernels"
ENTRIES = {
    "attention.py": "attention",
    "tiled.cu": "gemm",
    "cute_gemm.cu": "linear",
    "specialised.cu": "ring",
}
"""The host function of each file in KERNELS."""
