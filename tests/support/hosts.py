"""Several hosts on one machine. Each is a set of namespaces behind a stub of ssh."""

import shutil
import subprocess

import pytest

from support.paths import ROOT


def hosts(mpi, folder, **setups):
    """The launcher's options for one rank on each host. Each keyword is a host, with the shell code that sets it up."""
    ssh = shutil.copy(ROOT / "tests/support/stubs/ssh.sh", folder)
    for host, setup in setups.items():
        (folder / f"{host}.sh").write_text(setup)
    if subprocess.run([ssh, next(iter(setups)), "true"], check=False).returncode != 0:
        pytest.skip("this machine does not allow the namespaces")
    if mpi.family == "openmpi":
        loopback = ["--mca", "btl_tcp_if_include", "lo"]
        agent = ["--mca", "plm_rsh_agent", ssh, "--mca", "btl", "tcp,self", "--bind-to", "none"]
        return [*agent, *loopback, "--host", ",".join(setups)]
    # Over UCX, MPICH 5 hangs on these hosts in one run of six, without perfmpi too.
    network = ["-genv", "MPIR_CVAR_CH4_NETMOD", "ofi"] * mpi.name.startswith("mpich-")
    launcher = "-bootstrap" if mpi.name.startswith("intel") else "-launcher"
    agent = [launcher, "ssh", f"{launcher}-exec", ssh, "-localhost", "127.0.0.1"]
    return [*agent, *network, "-ppn", "1", "-hosts", ",".join(setups)]
