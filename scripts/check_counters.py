"""Checks the counters that ktui reads against an installed Nsight Compute. It needs no GPU.

    python scripts/check_counters.py [NCU]

A counter resolves on a chip if `ncu --query-metrics` lists it there, and a section of `--set full`
collects it there. The memory tables' counters can only be checked against the first of those.
Exits 1 if a figure has no such counter, unless it is known to be absent.
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ktui.profiles import flops, in_use, intensity, metrics
from ktui.profiles.counters import DURATION
from ktui.profiles.readers.ncu_report import find_ncu

CAPABILITIES = {"ga100": 80, "ga102": 86, "ad102": 89, "gh100": 90, "gb100": 100, "gb202": 120}
BEFORE_HOPPER, BLACKWELL = ("ga100", "ga102", "ad102"), ("gb100", "gb202")
KNOWN_ABSENT = {
    # Only Hopper has warpgroup products, and TMA came with it.
    "stall_gmma": BEFORE_HOPPER + BLACKWELL,
    in_use.WGMMA: BEFORE_HOPPER + BLACKWELL,
    in_use.TMA: BEFORE_HOPPER,
    # Blackwell has no such reason for a stall.
    "stall_imc_miss": BLACKWELL,
}
OTHER_COUNTERS = {
    DURATION,
    flops.HERTZ,
    intensity.BYTES_PER_S,
    intensity.FMA_PEAK,
    *in_use.COUNTERS,
}
TENSOR = "sm__ops_path_tensor_src_"

# The profiler works these out itself, so no chip lists them.
NOT_HARDWARE = re.compile(r"(?:launch|device|derived|sass)__|memory_|sm__maximum_warps")
NCU_NAME = re.compile(r"\w+__|memory_")
# ncu builds its memory tables in, so no section file names their counters.
IN_MEMORY_TABLES = re.compile(
    r"l1tex__[tdm]|dram__bytes_(?:op_)?(?:read|write)|smsp__inst_executed_op_ld"
)
TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|#.*|[{}]|[\w.+-]+')


@dataclass
class Message:
    """A block of a section file, which is a protocol buffer in text."""

    kind: str
    values: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    def all(self, kind):
        return [child for child in self.children if child.kind == kind]


def parse(text):
    tokens = (token for token in TOKEN.findall(text) if not token.startswith("#"))
    stack, key = [Message("Section")], None
    for token in tokens:
        if token == "{":
            stack[-1].children.append(Message(key))
            stack.append(stack[-1].children[-1])
            key = None
        elif token == "}":
            stack.pop()
        elif key:
            stack[-1].values[key] = token.strip('"')
            key = None
        elif not token.startswith('"'):  # Else it continues the string before it.
            key = token
    return stack[0]


def admits(condition, capability):
    """Whether a `Filter` holds for this compute capability. One of its `Items` is enough."""
    low = int(condition.values.get("MinArch", "0").removeprefix("CC_"))
    high = int(condition.values.get("MaxArch", "999").removeprefix("CC_"))
    alternatives = [admits(item, capability) for item in condition.all("Items")]
    return low <= capability <= high and any(alternatives or [True])


def applies(message, capability):
    return all(admits(condition, capability) for condition in message.all("Filter"))


def collected(message, capability):
    """The names of the metrics that this block asks for on a chip."""
    options = [each for each in message.all("Options") if "Name" in each.values]
    for option in options:
        if applies(option, capability):
            return {option.values["Name"]}
    if not applies(message, capability):
        return set()
    if message.all("BaseNames"):
        bases, suffixes = (
            collected(message.all(kind)[0], capability) for kind in ("BaseNames", "Suffixes")
        )
        return {base + suffix for base in bases for suffix in suffixes}
    names = {message.values["Name"]} if "Name" in message.values else set()
    for child in message.children:
        if child not in options:
            names |= collected(child, capability)
    return names


def full_set(ncu):
    listing = subprocess.check_output([ncu, "--version"], text=True)
    print(listing.splitlines()[-1])
    for folder in Path(ncu).resolve().parents:
        for pattern in ("sections", "nsight-compute*/sections"):
            if paths := list(folder.glob(f"{pattern}/*.section")):
                sections = [parse(path.read_text()) for path in paths]
                return [each for each in sections if is_in_full_set(each)]
    sys.exit(f"There is no folder of sections beside {ncu}.")


def is_in_full_set(section):
    return any(each.values["Identifier"] == "full" for each in section.all("Sets"))


def counters_of(ncu, chip):
    """The hardware counters that a chip has, without their suffixes."""
    listing = subprocess.check_output([ncu, "--query-metrics", "--chips", chip], text=True)
    return set(re.findall(r"^\w+__\w+", listing, re.MULTILINE))


def in_a_full_profile(sections, capability, listed):
    """The counters that `--set full` gives on a chip."""
    wanted = set().union(*(collected(each, capability) for each in sections))
    wanted |= set(filter(IN_MEMORY_TABLES.match, metrics.COUNTERS | in_use.COUNTERS))
    return {name for name in wanted if NOT_HARDWARE.match(name) or name.split(".")[0] in listed}


def gaps(counters, listed):
    """What ktui cannot get from a full profile, and arithmetic that it would leave out."""
    ones = dict.fromkeys(counters, 1.0)
    for metric in metrics.METRICS.values():
        is_from_ncu = any(NCU_NAME.match(name) for name in metric.counters)
        if is_from_ncu and metrics.read_metric(metric, ones) is None:
            yield metric.name
    yield from sorted(OTHER_COUNTERS - counters)
    for name in sorted(counters):
        if name.endswith("_pred_on.sum.per_cycle_elapsed") and not flops.counts_arithmetic(name):
            yield name
    paths = {name.removeprefix(TENSOR) for name in listed if name.startswith(TENSOR)}
    totals = set().union(*map(flops.totals_over, paths))
    counted = flops.tensor_rates(ones).keys()
    for path in sorted(paths - totals):
        if not path.endswith("_realtime") and len(counted & {path, *flops.totals_over(path)}) != 1:
            yield TENSOR + path


def main():
    ncu = sys.argv[1] if len(sys.argv) > 1 else find_ncu()
    if ncu is None:
        sys.exit("ncu is not installed.")
    sections, is_complete = full_set(ncu), True
    for chip, capability in CAPABILITIES.items():
        listed = counters_of(ncu, chip)
        absent = list(gaps(in_a_full_profile(sections, capability, listed), listed))
        known = [name for name in absent if chip in KNOWN_ABSENT.get(name, ())]
        missing = [name for name in absent if name not in known]
        print(f"{chip}: {'MISSING ' + ', '.join(missing) if missing else 'ok'}")
        for name in known:
            print(f"  knowingly absent: {name}")
        is_complete = is_complete and not missing
    sys.exit(0 if is_complete else 1)


if __name__ == "__main__":
    main()
