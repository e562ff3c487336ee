"""Checks of nvcc and what it needs. Each asks the compiler itself, with the project's flags."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from ktui.cuda import advice, toolkit
from ktui.cuda.diagnostics import failure_in
from ktui.cuda.includes import include_folders
from ktui.doctor.check import Check, Component, Health, absent, skipped
from ktui.doctor.installation import Installation
from ktui.language import tr
from ktui.machine.telemetry import Driver

# A header, the macros of its version, and the remedy. libcu++ has its version as MMMmmmppp.
_HEADERS = {
    Component.LIBCUDACXX: (
        "cuda/std/cstddef",
        "_LIBCUDACXX_CUDA_API_VERSION",
        advice.INSTALL_LIBCUDACXX,
    ),
    Component.CUTLASS: ("cutlass/version.h", "CUTLASS_MAJOR CUTLASS_MINOR", advice.INSTALL_CUTLASS),
}
_SOURCES = {Component.CUDA_PROGRAM: "cuda.cu", Component.CUTE_PROGRAM: "cute.cu"}
_COMPILERS = (Component.NVCC, Component.HOST_COMPILER)


def check_toolchain(installation: Installation, scratch: Path) -> Iterator[Check]:
    """Check nvcc, its compiler and headers, and build two programs.

    A program that builds is left in `scratch`, under its component's name.
    """
    tools = _Toolchain(installation, scratch)
    steps = (
        (Component.NVCC, tools.nvcc, ()),
        (Component.HOST_COMPILER, tools.host_compiler, (Component.NVCC,)),
        (Component.LIBCUDACXX, tools.headers, _COMPILERS),
        (Component.CUTLASS, tools.headers, _COMPILERS),
        (Component.CUDA_PROGRAM, tools.program, _COMPILERS),
        (Component.CUTE_PROGRAM, tools.program, (*_COMPILERS, *_HEADERS)),
    )
    for component, look, needs in steps:
        lacking = next((each for each in needs if each not in tools.usable), None)
        yield skipped(component, lacking) if lacking else look(component)


class _Toolchain:
    def __init__(self, installation: Installation, scratch: Path) -> None:
        self._installation = installation
        self._scratch = scratch
        self.usable: set[Component] = set()

    def _run_nvcc(self, *arguments: str) -> toolkit.Reply:
        assert self._installation.nvcc
        variables = os.environ | {"TMPDIR": str(self._scratch)}
        return toolkit.reply_to(
            [self._installation.nvcc, *arguments], self._installation.root, variables
        )

    def _preprocess(self, text: str) -> toolkit.Reply:
        """Only some flags are passed, as nvcc will not preprocess for several architectures."""
        flags, source = self._installation.flags, self._scratch / "probe.cu"
        source.write_text(text)
        chosen = [f"-I{folder}" for folder in include_folders(flags)]
        chosen += [flag for flag in flags if flag.startswith(("-std=", "-allow-", "--allow-"))]
        host = f"-ccbin={toolkit.host_compiler(flags)}"
        return self._run_nvcc(host, *chosen, "-E", str(source), "-o", str(source.with_suffix(".i")))

    def nvcc(self, component: Component) -> Check:
        installation, remedy = self._installation, tr(advice.INSTALL_NVCC)
        named = installation.settings.cuda.nvcc or os.environ.get("CUDACXX")
        if not installation.nvcc and not named:
            return absent(component, remedy)
        version = toolkit.nvcc_version(installation.nvcc) if installation.nvcc else None
        if not installation.nvcc or not version:
            found = tr("{nvcc} was not found, or does not run.", nvcc=installation.nvcc or named)
            return Check(component, Health.FAILED, found, remedy)
        self.usable.add(component)
        found, major = f"{version}, {installation.nvcc}", toolkit.version_numbers(version)[0]
        if isinstance(installation.driver, Driver) and major > installation.driver.cuda[0]:
            return Check(component, Health.WARNING, found, tr(advice.NEWER_DRIVER))
        if toolkit.is_from_distribution(installation.nvcc) and not named:
            remedy = tr(
                "This is the distribution's nvcc, which is often years old and lacks headers. "
                "Install NVIDIA's toolkit: ktui prefers it, in /usr/local/cuda or CUDA_HOME."
            )
            return Check(component, Health.WARNING, found, remedy)
        other = shutil.which("nvcc")
        if other and toolkit.nvcc_version(other) != version:
            found = tr("{found} (not {other}, the first on the PATH)", found=found, other=other)
        return Check(component, Health.OK, found)

    def host_compiler(self, component: Component) -> Check:
        """Preprocessing runs cc1plus, and meets the toolkit's test of the compiler's version."""
        reply = self._preprocess("")
        if not reply.succeeded:
            return _failed(component, reply.text, tr(advice.INSTALL_HOST_COMPILER))
        self.usable.add(component)
        command = [toolkit.host_compiler(self._installation.flags), "--version"]
        name = toolkit.reply_to(command, self._installation.root).text.partition("\n")[0]
        return Check(component, Health.OK, name)

    def headers(self, component: Component) -> Check:
        header, macros, remedy = _HEADERS[component]
        reply = self._preprocess(f"#include <{header}>\nktui_version {macros};")
        if re.search(rf"{header}'?:? (?:No such file|file not found)", reply.text):
            return absent(component, tr(remedy))
        if not reply.succeeded:
            return _failed(component, reply.text, tr(remedy))
        self.usable.add(component)
        text = (self._scratch / "probe.i").read_text(errors="replace")
        stated = re.sub(r"(?m)^#.*", "", text.rpartition("ktui_version")[2])
        numbers = toolkit.version_numbers(stated)
        if len(numbers) == 1:
            numbers = divmod(numbers[0] // 1000, 1000)
        version = ".".join(map(str, numbers))
        folder = re.search(rf'"(.*)/{header}"', text)
        found = [version, os.path.normpath(folder[1]) if folder else None]
        return Check(component, Health.OK, ", ".join(filter(None, found)))

    def program(self, component: Component) -> Check:
        installation = self._installation
        program = self._scratch / component.value
        started = time.monotonic()
        source = Path(__file__).with_name(_SOURCES[component])
        remedy = tr("Check the flags under [cuda] in ktui.toml, and try another toolkit.")
        reply = self._run_nvcc(str(source), *installation.compiling_flags, "-o", str(program))
        if not reply.succeeded:
            return _failed(component, reply.text, remedy)
        found = tr(
            "builds for {architecture} in {seconds:.1f} s",
            architecture=toolkit.architecture_in(installation.flags) or "?",
            seconds=time.monotonic() - started,
        )
        if installation.architecture is None:
            return Check(component, Health.OK, tr("{built}; no GPU to run it on", built=found))
        reply = toolkit.reply_to([str(program)])
        if not reply.succeeded:
            program.unlink()
            return _failed(component, reply.text, remedy)
        return Check(component, Health.OK, tr("{built}, and runs", built=found))


def _failed(component: Component, log: str, usual_remedy: str) -> Check:
    remedy = advice.advice_for(log) or usual_remedy
    return Check(component, Health.FAILED, failure_in(log).text, remedy)
