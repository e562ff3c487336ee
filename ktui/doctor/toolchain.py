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


def check_toolchain(site: Installation, scratch: Path) -> Iterator[Check]:
    """A program that builds is left in `scratch`, under its subject's name."""
    tools = _Toolchain(site, scratch)
    steps = (
        (Component.NVCC, tools.nvcc, ()),
        (Component.HOST_COMPILER, tools.host_compiler, (Component.NVCC,)),
        (Component.LIBCUDACXX, tools.headers, _COMPILERS),
        (Component.CUTLASS, tools.headers, _COMPILERS),
        (Component.CUDA_PROGRAM, tools.program, _COMPILERS),
        (Component.CUTE_PROGRAM, tools.program, (*_COMPILERS, *_HEADERS)),
    )
    for subject, look, needs in steps:
        lacking = next((each for each in needs if each not in tools.usable), None)
        yield skipped(subject, lacking) if lacking else look(subject)


class _Toolchain:
    def __init__(self, site: Installation, scratch: Path) -> None:
        self._site = site
        self._scratch = scratch
        self.usable: set[Component] = set()

    def _run_nvcc(self, *arguments: str) -> toolkit.Reply:
        assert self._site.nvcc
        variables = os.environ | {"TMPDIR": str(self._scratch)}
        return toolkit.reply_to([self._site.nvcc, *arguments], self._site.root, variables)

    def _preprocess(self, text: str) -> toolkit.Reply:
        """Only some flags are passed, as nvcc will not preprocess for several architectures."""
        flags, source = self._site.flags, self._scratch / "probe.cu"
        source.write_text(text)
        chosen = [f"-I{folder}" for folder in include_folders(flags)]
        chosen += [flag for flag in flags if flag.startswith(("-std=", "-allow-", "--allow-"))]
        host = f"-ccbin={toolkit.host_compiler(flags)}"
        return self._run_nvcc(host, *chosen, "-E", str(source), "-o", str(source.with_suffix(".i")))

    def nvcc(self, subject: Component) -> Check:
        site, remedy = self._site, tr(advice.INSTALL_NVCC)
        named = site.settings.cuda.nvcc or os.environ.get("CUDACXX")
        if not site.nvcc and not named:
            return absent(subject, remedy)
        version = site.nvcc and toolkit.nvcc_version(site.nvcc)
        if not site.nvcc or not version:
            found = tr("{nvcc} was not found, or does not run.", nvcc=site.nvcc or named)
            return Check(subject, Health.FAILED, found, remedy)
        self.usable.add(subject)
        found, major = f"{version}, {site.nvcc}", toolkit.version_numbers(version)[0]
        if isinstance(site.driver, Driver) and major > site.driver.cuda[0]:
            return Check(subject, Health.WARNING, found, tr(advice.NEWER_DRIVER))
        if toolkit.is_from_distribution(site.nvcc) and not named:
            remedy = tr(
                "This is the distribution's nvcc, which is often years old and lacks headers. "
                "Install NVIDIA's toolkit: ktui prefers it, in /usr/local/cuda or CUDA_HOME."
            )
            return Check(subject, Health.WARNING, found, remedy)
        if (other := shutil.which("nvcc")) and toolkit.nvcc_version(other) != version:
            found = tr("{found} (not {other}, the first on the PATH)", found=found, other=other)
        return Check(subject, Health.OK, found)

    def host_compiler(self, subject: Component) -> Check:
        """Preprocessing runs cc1plus, and meets the toolkit's test of the compiler's version."""
        reply = self._preprocess("")
        if not reply.succeeded:
            return _failed(subject, reply.text, tr(advice.INSTALL_HOST_COMPILER))
        self.usable.add(subject)
        command = [toolkit.host_compiler(self._site.flags), "--version"]
        name = toolkit.reply_to(command, self._site.root).text.partition("\n")[0]
        return Check(subject, Health.OK, name)

    def headers(self, subject: Component) -> Check:
        header, macros, remedy = _HEADERS[subject]
        reply = self._preprocess(f"#include <{header}>\nktui_version {macros};")
        if re.search(rf"{header}'?:? (?:No such file|file not found)", reply.text):
            return absent(subject, tr(remedy))
        if not reply.succeeded:
            return _failed(subject, reply.text, tr(remedy))
        self.usable.add(subject)
        text = (self._scratch / "probe.i").read_text(errors="replace")
        stated = re.sub(r"(?m)^#.*", "", text.rpartition("ktui_version")[2])
        numbers = toolkit.version_numbers(stated)
        if len(numbers) == 1:
            numbers = divmod(numbers[0] // 1000, 1000)
        version = ".".join(map(str, numbers))
        folder = re.search(rf'"(.*)/{header}"', text)
        found = [version, folder and os.path.normpath(folder[1])]
        return Check(subject, Health.OK, ", ".join(filter(None, found)))

    def program(self, subject: Component) -> Check:
        site, program, started = self._site, self._scratch / subject.value, time.monotonic()
        source = Path(__file__).with_name(_SOURCES[subject])
        remedy = tr("Check the flags under [cuda] in ktui.toml, and try another toolkit.")
        reply = self._run_nvcc(str(source), *site.compiling_flags, "-o", str(program))
        if not reply.succeeded:
            return _failed(subject, reply.text, remedy)
        found = tr(
            "builds for {architecture} in {seconds:.1f} s",
            architecture=toolkit.architecture_in(site.flags) or "?",
            seconds=time.monotonic() - started,
        )
        if site.architecture is None:
            return Check(subject, Health.OK, tr("{built}; no GPU to run it on", built=found))
        reply = toolkit.reply_to([str(program)])
        if not reply.succeeded:
            program.unlink()
            return _failed(subject, reply.text, remedy)
        return Check(subject, Health.OK, tr("{built}, and runs", built=found))


def _failed(subject: Component, log: str, usual_remedy: str) -> Check:
    remedy = advice.advice_for(log) or usual_remedy
    return Check(subject, Health.FAILED, failure_in(log).text, remedy)
