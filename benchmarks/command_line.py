"""Running `ktui compare` as a user would."""

import json
import subprocess
import sys
import time


def compare(folder, baseline, candidate, spec, *flags):
    """The run's JSON, with the seconds that the whole command took as `seconds`."""
    command = [sys.executable, "-P", "-m", "ktui", "compare", baseline, candidate, "--spec", spec]
    start = time.perf_counter()
    done = subprocess.run([*command, *flags, "--json"], cwd=folder, capture_output=True, text=True)
    return {**json.loads(done.stdout), "seconds": time.perf_counter() - start}


def outcome(run):
    if not run.get("speedup"):
        return f"no verdict: {run.get('reasons') or run.get('error')}"
    speedup = "{geomean:.3f} [{low:.3f}, {high:.3f}]".format(**run["speedup"])
    return f"{run['seconds']:5.1f} s {run['status']} {speedup} {run['verdict']}"


def is_false(run):
    """For a run whose sides are equal."""
    return run.get("verdict") in ("faster", "slower")
