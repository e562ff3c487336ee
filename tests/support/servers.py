"""Real sshd and Slurm daemons of the tests' own, listening on loopback only."""

import getpass
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from projects import until

_SEARCHED = f"{os.environ['PATH']}:/usr/sbin"
USER = getpass.getuser()


def missing(what):
    reason = f"{what} is not installed"
    pytest.fail(reason) if os.environ.get("KTUI_TESTS_NEED_SERVERS") else pytest.skip(reason)


def require(program):
    return shutil.which(program, path=_SEARCHED) or missing(program)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Daemons:
    def __init__(self, folder):
        self.folder = folder
        self._started = []

    def start(self, program, *arguments, **variables):
        with (self.folder / f"{program}.log").open("ab") as log:
            command, environment = [require(program), *arguments], os.environ | variables
            self._started.append(subprocess.Popen(command, stdout=log, stderr=log, env=environment))

    def stop(self):
        for daemon in reversed(self._started):
            daemon.kill()
            daemon.wait()


@contextmanager
def _daemons():
    # A short path, as it holds sockets.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        daemons = Daemons(Path(folder))
        try:
            yield daemons
        finally:
            daemons.stop()


@contextmanager
def ssh_server():
    """Yields a function that makes the ssh command line for a command in a folder."""
    with _daemons() as daemons:
        folder, port = daemons.folder, free_port()
        for name in ("host", "user"):
            keygen = [require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(keygen, check=True)
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        settings = f"""ListenAddress=127.0.0.1:{port} HostKey={folder}/host PidFile=none
            AuthorizedKeysFile={folder}/user.pub StrictModes=no PasswordAuthentication=no
            KbdInteractiveAuthentication=no UsePAM={"yes" if os.getuid() == 0 else "no"}"""
        daemons.start("sshd", "-De", "-f", "/dev/null", *(f"-o{s}" for s in settings.split()))
        until(lambda: listens(port))
        (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
        client = [require("ssh"), "-t", "-F", "none", "-p", str(port), "-i", f"{folder}/user"]
        client += ["-oIdentityAgent=none", f"-oUserKnownHostsFile={folder}/known"]

        def over_ssh(place, command):
            shared = ("XDG_", "GIT_CONFIG", "CUDA_", "PYTHON", "KTUI_")
            variables = [f"{k}={v}" for k, v in os.environ.items() if k.startswith(shared)]
            remote = shlex.join(["env", "-C", str(place), "LC_ALL=C.UTF-8", *variables, *command])
            return [*client, f"{USER}@127.0.0.1", f"exec {remote}"]

        yield over_ssh


_SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
KillWait=2
GresTypes=gpu
{nodes}
PartitionName=gpu Nodes=main Default=YES
PartitionName=shut Nodes=main State=DOWN
PartitionName=spot Nodes=small PriorityTier=1
PartitionName=urgent Nodes=small PriorityTier=2 PreemptMode=OFF
PartitionName=frail Nodes=frail
"""
# Device files stand in for the cards, which Slurm only counts.
_NODES = {"main": ("null", "zero", "full", "random"), "small": ("null",), "frail": ("null",)}
# The daemons' clock, which is ahead by as many seconds as a file has bytes.
_CLOCK = """
#include <sys/stat.h>
#include <time.h>
time_t time(time_t* copy) {
    struct timespec now;
    struct stat skipped;
    clock_gettime(CLOCK_REALTIME, &now);
    time_t seconds = now.tv_sec + (stat(SKIPPED, &skipped) ? 0 : skipped.st_size);
    return copy ? (*copy = seconds) : seconds;
}
"""


def _build_clock(folder):
    library = folder / "clock.so"
    command = [require("cc"), "-shared", "-fPIC", f'-DSKIPPED="{folder}/skipped"', "-o", library]
    subprocess.run([*command, "-xc", "-"], input=_CLOCK, text=True, check=True)
    return library


def skip_ahead(seconds):
    """Move the cluster's clock on. Slurm looks at time limits only twice a minute."""
    with Path(os.environ["SLURM_CONF"]).with_name("skipped").open("ab") as skipped:
        skipped.write(bytes(seconds))


@contextmanager
def slurm_cluster():
    """Yields the path of its slurm.conf."""
    for program in ("munged", "slurmctld", "slurmd", "sbatch"):
        require(program)
    # Slurm listens on every address or on the host name's. This makes that name localhost.
    wrapper = next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None) or missing("libnss-wrapper")
    with _daemons() as daemons:
        folder, port = daemons.folder, free_port()
        conf, key = folder / "slurm.conf", folder / "munge.key"
        nodes = "\n".join(
            f"NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={free_port()} "
            f"CPUs={len(cards)} Gres=gpu:{len(cards)}"
            for name, cards in _NODES.items()
        )
        conf.write_text(_SLURM_CONF.format(folder=folder, port=port, user=USER, nodes=nodes))
        cards = (f"NodeName={n} Name=gpu File=/dev/{card}\n" for n in _NODES for card in _NODES[n])
        (folder / "gres.conf").write_text("".join(cards))
        key.write_bytes(secrets.token_bytes(128))
        key.chmod(0o600)
        folder.chmod(0o755)
        places = (f"--{each}-file={folder}/munge.{each}" for each in ("key", "pid", "seed"))
        daemons.start("munged", "-F", "--force", f"--socket={folder}/munge.socket", *places)
        until((folder / "munge.socket").exists)
        variables = {
            "SLURM_CONF": str(conf),
            "LD_PRELOAD": f"{wrapper} {_build_clock(folder)}",
            "NSS_WRAPPER_HOSTNAME": "localhost",
        }
        daemons.start("slurmctld", "-D", **variables)
        until(lambda: listens(port))
        for name in _NODES:
            daemons.start("slurmd", "-D", "-N", name, **variables)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SLURM_CONF", str(conf))
            patch.delenv("SLURMD_NODENAME", raising=False)
            until(lambda: slurm("sinfo", "-Nh", "-o%T").split() == ["idle"] * 5)
            try:
                yield conf
            finally:
                slurm("scancel", "--me")
                until(lambda: not slurm("squeue", "-h", "--partition=gpu,spot,urgent"))


def slurm(*command):
    assert os.environ["SLURM_CONF"].startswith("/tmp/"), "only the tests' own cluster is used"
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
