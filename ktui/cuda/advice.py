"""What to do about the errors that compilers, the CUDA runtime and editors are known to give."""

import re

from ktui.language import tr, translatable

INSTALL_NVCC = translatable(
    "Install the CUDA toolkit. If it is there, set CUDA_HOME, or nvcc under [cuda] in ktui.toml."
)
INSTALL_HOST_COMPILER = translatable(
    "nvcc needs a whole C++ compiler, and gcc alone is not one. Install the g++ of gcc's version "
    '(apt install g++, dnf install gcc-c++), or name another: flags = ["-ccbin=g++-12"] under '
    "[cuda] in ktui.toml."
)
OLDER_HOST_COMPILER = translatable(
    "This nvcc does not support the host compiler's version. Install an older g++ and name it: "
    'flags = ["-ccbin=g++-12"] under [cuda] in ktui.toml. Or install a newer toolkit.'
)
INSTALL_CUTLASS = translatable(
    "For CuTe, run `pip install --no-deps nvidia-cutlass` in the worker's Python, or set "
    "CUTLASS_PATH to a checkout of CUTLASS."
)
INSTALL_LIBCUDACXX = translatable(
    "The toolkit lacks libcu++. Install its CCCL package (cuda-cccl), or use a whole toolkit."
)
INSTALL_PYTHON_HEADERS = translatable("Install Python's headers: apt install python3-dev.")
NEWER_DRIVER = translatable(
    "The driver is missing, or older than this CUDA. Upgrade the driver, or use a toolkit no "
    "newer than the CUDA version that nvidia-smi shows."
)
NO_DEVICE = translatable(
    "No card is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES. A container needs --gpus all, "
    "and on a cluster the cards are on the compute nodes."
)
ALLOW_COUNTERS = translatable(
    "Only administrators may read this card's counters. One would put `options nvidia "
    "NVreg_RestrictProfilingToAdminUsers=0` in a file in /etc/modprobe.d and reboot, or start the "
    "container with --cap-add=SYS_ADMIN."
)

_MISSING = r"(?:{0}['\"]?:? (?:No such file|file not found)|cannot open source file \"{0})"

# The first match wins, so particular errors come before general ones.
_KNOWN = {
    r"(?:execute|exec|spawn)\w* .?cc1plus|cc1plus.?: (?:exec|No such)"
    r"|Failed to preprocess host compiler|(?:gcc|g\+\+|c\+\+): (?:No such file|not found)": (
        INSTALL_HOST_COMPILER
    ),
    r"Killed signal terminated|died due to signal 9|out of memory allocating": translatable(
        "The compiler ran out of memory. Build fewer template instances, or free some memory."
    ),
    r"unsupported (?:GNU|clang) version|parameter packs not expanded with"
    r"|\"_Float(?:32|64|128)x?\" is undefined|exception specification is incompatible": (
        OLDER_HOST_COMPILER
    ),
    r"(?:unknown argument|unsupported option).*(?:--?expt-|-gencode|-Xcompiler|--extended-lambda"
    r"|-forward-unknown|--generate-code|-Xptxas)|cannot find (?:libdevice|CUDA installation)"
    r"|pp_file_not_found|C/C\+\+\(1696\)"
    r"|IntelliSense|update your includePath|unknown type name '__(?:global|device)__'"
    r"|(?:undeclared identifier '|identifier \")(?:threadIdx|blockIdx|__global__)": translatable(
        "An editor, or a compiler other than nvcc, is reading this as plain C++. Kernels belong in "
        "a .cu or .cuh file. For an editor, run `ktui doctor --write clangd` or `--write vscode`, "
        "and reload it."
    ),
    _MISSING.format(r"(?:cute|cutlass)/[\w/.]+"): INSTALL_CUTLASS,
    _MISSING.format(r"(?:cuda|nv|cub|thrust)/[\w/.]+"): INSTALL_LIBCUDACXX,
    _MISSING.format(r"(?:torch|ATen|c10|pybind11)/[\w/.]+"): translatable(
        "A launcher is built without torch's headers. Let it take plain pointers, or load this "
        "file from a Python kernel with torch.utils.cpp_extension.load."
    ),
    _MISSING.format(r"Python\.h"): INSTALL_PYTHON_HEADERS,
    _MISSING.format(r"cu(?:da|blas|dnn|rand|sparse|fft|solver)\w*\.h"): translatable(
        "This toolkit lacks that header. Install the library's development package, or set "
        "CUDA_HOME to a whole toolkit. `ktui doctor` shows which one is used."
    ),
    _MISSING.format(r"[\w/.-]+\.(?:h|hpp|cuh|cu|inl)"): translatable(
        'Add its folder under [cuda] in ktui.toml: include = ["FOLDER"].'
    ),
    r"CUDA_HOME environment variable is not set|cannot find -lcudart": INSTALL_NVCC,
    r"undefined reference to|cannot find -l": translatable(
        'Name what it needs under [cuda] in ktui.toml: libraries = ["cublas"] for a library '
        '("cuda" for the driver API), or flags = ["other.cu"] for another source file.'
    ),
    r"Unresolved extern function|requires separate compilation": translatable(
        "Device code in another file needs the flag -rdc=true."
    ),
    r"Unsupported gpu architecture|is not defined for option 'gpu-": translatable(
        "This nvcc does not know that architecture. New cards need a new toolkit, and CUDA 13 "
        "dropped those before sm_75. `ktui doctor` shows which nvcc is used."
    ),
    r"not supported on \.target|requires \.target|no kernel image is available": translatable(
        "The code and the card are of different architectures. Check the instruction against the "
        "card, and any arch under [cuda] in ktui.toml."
    ),
    r"uses too much shared data": translatable(
        "Static shared memory ends at 48 KB. Use extern __shared__, and raise its limit with "
        "cudaFuncSetAttribute."
    ),
    r"too many resources requested": translatable(
        "The block needs more registers than there are. Use fewer threads, or __launch_bounds__."
    ),
    r"cudaErrorInvalid(?:Configuration|Value)": translatable(
        "Check the launch: at most 1024 threads a block, no empty grid, at most 65535 blocks in y "
        "and z, and cudaFuncSetAttribute for over 48 KB of shared memory."
    ),
    r"driver version is insufficient|unsupported toolchain|driver on your system is too old": (
        NEWER_DRIVER
    ),
    r"library version mismatch|unsupported display driver|forward compatibility was": translatable(
        "The driver was upgraded while its old module is still loaded. Reboot the machine."
    ),
    r"system not yet initialized": translatable(
        "Cards that NVSwitch joins need the service nvidia-fabricmanager, of the driver's version."
    ),
    r"ktui needs torch [\d.]+ or newer": translatable(
        "ktui leaves this torch as it is. Install a newer one in an environment of its own, and "
        'put python = "/path/to/python" at the top of ktui.toml.'
    ),
    r"no CUDA-capable device|No CUDA GPUs are available": NO_DEVICE,
    r"Torch not compiled with CUDA": translatable(
        "This torch is built for the CPU alone. Install a CUDA build, as pytorch.org shows."
    ),
    r"ERR_NVGPUCTRPERM": ALLOW_COUNTERS,
    r"Ninja is required": translatable("Run `pip install ninja` in the worker's Python."),
    r"generic_type: type .* is already registered": translatable(
        "Both sides bind one C++ class. Give its py::class_ the option py::module_local()."
    ),
}


def advice_for(error: str) -> str | None:
    """The remedy for an error's text, if it is a known one."""
    error = re.sub("[‘’]", "'", error)
    for pattern, remedy in _KNOWN.items():
        if re.search(pattern, error, re.IGNORECASE):
            return tr(remedy)
    return None


def with_advice(error: str) -> str:
    """The error's text, with its remedy on the next line if one is known."""
    advice = advice_for(error)
    return f"{error}\n{advice}" if advice else error
