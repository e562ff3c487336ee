"""Stand-ins for ncu, nsys and sudo, which need a card or a password. They log how they are run."""

import json
import os
import sys
from pathlib import Path

from places import DATA

from ktui.profiles.readers.ncu_report import find_ncu

SAMPLES = DATA / "profiles"

_PREAMBLE = """\
#!{python} -IS
import json, os, shutil, subprocess, sys, time
arguments = sys.argv[1:]
with open({log!r}, "a") as log:
    print(json.dumps([os.path.basename(sys.argv[0]), os.getsid(0), *arguments]), file=log)
"""
_IMPORT = f"""\
if "--import" in arguments:
    sys.exit(print(open({str(SAMPLES / "raw.csv")!r}).read()))
"""
REPORTS = f'{_IMPORT}open("counters.ncu-rep", "wb").write(b"NVR\\0")\n'
# In a session of its own, the target is as far beyond a signal's reach as one of root's.
RUNS_THE_TARGET = f"""\
{_IMPORT}if code := subprocess.call(arguments[-3:], start_new_session=True):
    sys.exit(code)
{REPORTS}"""
DENIED = 'sys.exit("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission")\n'
HANGS = "time.sleep(999)\n"
NSYS = f"""\
if arguments[0] == "stats":
    print(open({str(SAMPLES / "nsys-stdout.txt")!r}).read())
else:
    open("timeline.nsys-rep", "w")
"""
SUDO = """\
command = [each for each in arguments if each not in ("-n", "-H", "-v", "-k")]
sys.exit(subprocess.call(command, env={"PATH": os.defpath}) if command else 0)
"""


def hide_nsight(monkeypatch, folder):
    """Leave on the PATH all but ncu, nsys and sudo, which may share a folder with git."""
    folder.mkdir()
    entries = []
    for index, entry in enumerate(os.environ["PATH"].split(os.pathsep)):
        hidden = [Path(entry, name) for name in ("ncu", "nsys", "sudo")]
        if any(path.exists() for path in hidden):
            (copy := folder / str(index)).mkdir()
            for path in set(Path(entry).iterdir()) - set(hidden):
                (copy / path.name).symlink_to(path)
            entry = str(copy)
        entries.append(entry)
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), *entries]))
    if find_ncu():
        monkeypatch.setenv("CUDA_HOME", "/nonexistent")


class Tools:
    def __init__(self, monkeypatch, folder):
        hide_nsight(monkeypatch, folder)
        self._folder = folder
        self._log = folder / "calls.jsonl"
        self._log.touch()

    def install(self, **bodies):
        for name, body in bodies.items():
            path = self._folder / name
            path.write_text(_PREAMBLE.format(python=sys.executable, log=str(self._log)) + body)
            path.chmod(0o755)

    def calls(self, name):
        """Each as its session and its arguments."""
        logged = map(json.loads, self._log.read_text().splitlines())
        return [(session, rest) for tool, session, *rest in logged if tool == name]
