"""What the lines above a table say, and why a file that has no table cannot be used."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ktui.errors import InputError
from ktui.language import tr, translatable
from ktui.model.text import one_line

HEADER_WITHIN_LINES, HEADER_WITHIN_MB = 1_000_000, 128
"""How much a profiled program may print before its profile starts."""

FROM_ROCPROF = translatable(
    "{path} is from rocprof, which ktui does not read. Use a PyTorch profiler trace."
)
ROCPROFV3_KEY = "rocprofiler-sdk-tool"
"""The one key at the top of rocprofv3's JSON."""

_ROCPROF_ROWS = ("CPU HIP API", "CPU HSA API", "COPY", "HIPBLITKERNELS")
_ERRORS_KEPT = 3
_KIND_WITHIN_LINES = 10_000
_SIGN_WITHIN_CHARACTERS = 400
_KINDS = {
    r"Address\W+Source\b"
    r"|Line\W+Source\b.*Instru|Warp Stall Sampling \(All Samples\)\W*\"": translatable(
        "{path} is Nsight Compute's source page. Export the kernels' metrics with --page raw."
    ),
    r"Launch Attribute\W+Value": translatable(
        "{path} is Nsight Compute's session page. Export the kernels' metrics with --page raw."
    ),
    r"NVPROF is profiling|^==\d+== (?:Profiling|Metric|Event) result|GPU activities\W"
    r"|Time\(%\)\W+Time\W+Calls|Device\W+Kernel\W+Invocations": translatable(
        "{path} is from nvprof, which ktui does not read. Profile with ncu or nsys."
    ),
    r"Self CPU %.*Self CPU": translatable(
        "{path} is the PyTorch profiler's printed table. Save a trace with export_chrome_trace."
    ),
    r"KernelName.*(?:BeginNs|DurationNs)|Name\W+Calls\W+TotalDurationNs"
    r"|Kernel_Name.*Start_": FROM_ROCPROF,
    r"OP Type\W+Core Type\W+Count|Host Self Duration"
    r"|Level\W+API Name|Step\W+Computing": translatable(
        "{path} is another Ascend table. Use kernel_details.csv or op_summary, or their folder."
    ),
    r"Time ?\(%\)\W+Total Time|Start ?\(\w+\)\W+(?:Duration|End)|Total \(\w?B\)\W+Count"
    r"|NVTX Range\W|API (?:Start|Name)\W.*Kernel Name|PID\W+TID\W+DevId"
    r"|SKIPPED: .* CUDA kernel data": translatable(
        "{path} is an Nsight Systems report without a summary of kernels. Export that: "
        "nsys stats --report cuda_gpu_kern_sum --format csv"
    ),
    r"Metric Name\W+Metric (?:Unit|Value)": translatable(
        "{path} has Nsight Compute's metrics, but not which launch or kernel they belong to. "
        "Export it again, whole."
    ),
}
_PATTERNS = {re.compile(pattern): message for pattern, message in _KINDS.items()}


def is_rocprof_label(event: Mapping[str, Any]) -> bool:
    """Whether this event of a Chrome trace names a row as rocprof and rocprofv2 do."""
    match event:
        case {"name": "process_name", "args": {"name": str(label)}}:
            return label in _ROCPROF_ROWS
    return False


class Preamble:
    """Watches the lines that are not the header that ktui looks for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.last = ""
        self._lines = self._size = 0
        self.errors: list[str] = []
        self._kind: str | None = None
        self._blank = True

    def see(self, line: str) -> None:
        """Take in one such line. Raises once there are too many of them."""
        self.last = line
        self._lines += 1
        self._size += len(line)
        if self._lines >= HEADER_WITHIN_LINES or self._size >= HEADER_WITHIN_MB << 20:
            raise self.refusal(whole=False)
        start = line[:_SIGN_WITHIN_CHARACTERS]
        self._blank = self._blank and start.isspace()
        if start.startswith(("==ERROR==", "==WARNING== No kernels", "==WARNING== No metrics")):
            if len(self.errors) < _ERRORS_KEPT:
                _, _, message = start.split("==", 2)
                self.errors.append(one_line(message))
        elif self._kind is None and self._lines < _KIND_WITHIN_LINES:
            self._kind = next(
                (kind for sign, kind in _PATTERNS.items() if sign.search(start)), None
            )

    def refusal(self, whole: bool = True) -> InputError:
        """The error for a file without a profile. `whole` says that all of it was seen."""
        path = self._path
        if self.errors:
            said = " ".join(self.errors)
            return InputError(tr("{path} has no kernels. ncu said: {said}", path=path, said=said))
        if not whole and not self._kind:
            return InputError(
                tr(
                    "{path} has no profile in its first {lines:,} lines. "
                    "Keep the program's own output out of the file.",
                    path=path,
                    lines=self._lines,
                )
            )
        if self._blank:
            return InputError(tr("{path} is empty.", path=path))
        unknown = translatable(
            "{path} is not a profile that ktui reads: Nsight Compute's CSV, text or report, an "
            "nsys summary of kernels, a PyTorch trace, or Ascend's kernel_details or op_summary."
        )
        return InputError(tr(self._kind or unknown, path=path))
