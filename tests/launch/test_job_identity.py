"""The processes of one launch make one job, and no two runs mix. Flux and PALS are absent, so only their variables are set."""

import contextlib
import shlex
import subprocess

import pytest
from support.commands import report, tool
from support.mpis import MPICH, OPEN_MPI
from support.paths import RELEASE
from support.perfmpi_run import RUN, start

LAUNCHERS = {
    "flux-f3ETxsR9H": lambda rank: {"FLUX_JOB_ID": "ƒ3ETxsR9H", "FLUX_TASK_RANK": rank, "FLUX_JOB_SIZE": 3},
    "pals-8d5c-41f2": lambda rank: {"PALS_APID": "8d5c-41f2", "PALS_RANKID": rank},
    "mine": lambda rank: {"PERFMPI_JOB": " mine ", "RANK": rank, "WORLD_SIZE": 3},
}

# Runs a command as an orphan. Until setsid has exited, the command could still see the launcher among its ancestors.
DETACHED = [
    "setsid",
    "--fork",
    "sh",
    "-c",
    'while grep -qsx setsid /proc/$PPID/comm; do sleep 0.01; done; exec "$@"',
    "sh",
]


def run_together(folder, variables, *command):
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(start(folder, *command, **own)) for own in variables]
        for job in jobs:
            job.wait()
    return jobs[0]


@pytest.mark.parametrize("name", LAUNCHERS)
def test_the_tasks_of_one_launch_are_one_job(tmp_path, name):
    job = run_together(tmp_path, map(LAUNCHERS[name], range(3)), "sleep", 0.3)
    facts = job.report["job"]
    assert (facts["id"], facts["ranks"], facts["ranks_missing"], job.report["worlds"]) == (name, 3, [], [])
    assert [folder.name for folder in job.recording.iterdir()] == [name]


@pytest.mark.parametrize("name", LAUNCHERS)
def test_the_mpi_ranks_of_one_launch_are_one_job(tmp_path, name):
    """Hydra starts them, and the library sees no sign of it. Flux may itself run in a step of Slurm."""
    variables = {key: value for key, value in LAUNCHERS[name](0).items() if "RANK" not in key and "SIZE" not in key}
    if name.startswith("flux"):
        variables |= {"SLURM_JOB_ID": 5, "SLURM_STEP_ID": 0}
    settings = [f"{key}={value}" for key, value in variables.items()]
    detached = [*DETACHED, "env", *settings, f"LD_PRELOAD={MPICH.environment(tmp_path)['LD_PRELOAD']}"]
    job = MPICH.run(
        tmp_path, 3, ["sh", "-c", '"$@" | cat', "sh", *detached, *MPICH.program("busy.c")], 10, LD_PRELOAD=""
    )
    assert (job.report["job"]["id"], job.report["job"]["ranks"], job.report["job"]["ranks_missing"]) == (name, 3, [])
    assert report(job.recording, "--job", str(next(iter(variables.values()))))["job"]["id"] == name


def test_ranks_are_one_world_although_only_some_can_see_hydra(tmp_path):
    preloaded = ["env", f"LD_PRELOAD={MPICH.environment(tmp_path)['LD_PRELOAD']}", *MPICH.program("busy.c")]
    all_but_first_detached = f'if [ "$PMI_RANK" = 0 ]; then "$@"; else {shlex.join(DETACHED)} "$@" | cat; fi'
    command = ["sh", "-c", all_but_first_detached, "sh", *preloaded]
    job = MPICH.run(tmp_path, 3, command, 10, LD_PRELOAD="", PERFMPI_JOB="mine")
    assert (job.report["job"]["ranks_missing"], job.report["worlds"]) == ([], [])


def test_runs_with_one_chosen_id_stay_apart_and_the_latest_is_the_default(mpi, tmp_path):
    for ranks, rounds in [(2, 3), (2, 5), (3, 7)]:
        job = mpi.run(tmp_path, ranks, "busy.c", rounds, before=RUN, LD_PRELOAD="", PERFMPI_JOB="mine")
    results = [report(job.recording, *choice) for choice in (["--job", "mine"], ["--job", "mine-run2"], [])]
    found = [(it["job"]["ranks"], it["ranks"][0]["calls"]["MPI_Allreduce"]["count"], it["worlds"]) for it in results]
    assert found == [(2, 3, []), (2, 5, []), (3, 7, [])]


@pytest.mark.parametrize("sizes", [(2, 3), (3, 2), (1, 2)])
def test_an_elastic_torchrun_that_changes_size_begins_a_new_run(tmp_path, sizes):
    torchrun = {"TORCHELASTIC_RUN_ID": "a", "MASTER_ADDR": "north", "MASTER_PORT": 29500}
    for size in sizes:
        job = run_together(
            tmp_path, [torchrun | {"RANK": rank, "WORLD_SIZE": size} for rank in range(size)], "sleep", 0.2
        )
    facts = job.report["job"]
    assert (facts["ranks"], facts["ranks_missing"], job.report["worlds"]) == (sizes[1], [], [])


def test_two_programs_in_the_shell_of_salloc_are_two_jobs(tmp_path):
    shell = {"SLURM_JOB_ID": 5, "SLURM_STEP_ID": 4294967290, "SLURM_PROCID": 0, "SLURM_NTASKS": 4}
    for rounds in (3, 5):
        job = MPICH.run(tmp_path, 0, "busy.c", rounds, **shell)
    assert (job.calls(0)["Allreduce"][0], job.report["worlds"], job.report["job"]["step"]) == (5, [], None)


@pytest.mark.timing
@pytest.mark.supports("Two jobs at once in one folder")
@pytest.mark.parametrize("preloaded_in", ["launcher", "ranks"])
def test_two_jobs_at_once_stay_apart(mpi, tmp_path, preloaded_in):
    # Whether the default keeps up with four busy ranks, and so has nothing to warn of, depends on the machine.
    program, settings = mpi.program("busy.c"), {"PERFMPI_DETAIL": "all"}
    if preloaded_in == "ranks":
        program, settings = [RELEASE / "perfmpi", "run", "--", *program], settings | {"LD_PRELOAD": ""}
    # Open MPI 4 fails when two launchers race to make its folder, so each gets its own.
    (apart := tmp_path / "t").mkdir()
    with mpi.start(tmp_path, 2, program, 1, 1, **settings) as first:
        second = mpi.run(tmp_path, 2, program, 1, 1, OMPI_MCA_orte_tmpdir_base=apart, **settings)
        first.wait()
    jobs = [report(first.recording, "--job", folder.name) for folder in first.recording.iterdir()]
    counts = sorted([rank["calls"]["MPI_Allreduce"]["count"] for rank in job["ranks"]] for job in jobs)
    assert counts == sorted([int(job.stdout)] * 2 for job in (first, second))
    assert all(job["warnings"] == [] and job["hosts"][0]["cores"] for job in jobs)


def test_of_two_jobs_in_one_folder_the_newer_is_reported(tmp_path):
    first = OPEN_MPI.run(tmp_path, 2, "busy.c", 3).files[0].parent.name
    recording = OPEN_MPI.run(tmp_path, 2, "busy.c", 5).recording
    assert " of 2; `perfmpi list` shows them" in tool("perfmerge", recording).stderr
    for choice, rounds in [([], 5), (["--job", first], 3)]:
        assert [rank["calls"]["MPI_Allreduce"]["count"] for rank in report(recording, *choice)["ranks"]] == [rounds] * 2


def test_processes_with_one_host_name_and_pid_keep_a_file_each(tmp_path):
    own_pids = ["unshare", "-rp", "--fork", "--mount-proc"]
    if subprocess.run([*own_pids, "true"], check=False).returncode != 0:
        pytest.skip("this machine does not allow the namespaces")
    job = OPEN_MPI.run(
        tmp_path,
        2,
        [*own_pids, *OPEN_MPI.program("busy.c")],
        10,
        OMPI_MCA_btl="tcp,self",
        OMPI_MCA_btl_tcp_if_include="lo",
    )
    assert [row["pid"] for row in job.table("processes")] == [1, 1]
    assert job.pairs == {(0, 1): (10, 40), (1, 0): (10, 40)}


def test_a_later_slurm_job_with_the_same_id_hides_no_failed_step(tmp_path):
    for slurm_job, step, script in [(5, 0, "kill -TERM 0"), (5, 1, "true"), (6, 0, "true")]:
        task = {"SLURM_JOB_ID": slurm_job, "SLURM_STEP_ID": step, "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1}
        job = run_together(tmp_path, [task | {"PERFMPI_JOB": "mine"}], "sh", "-c", f"sleep 0.2; {script}")
    judged = [tool("perfreport", job.recording, "--job", it, "--fail-on", "warning", check=False) for it in (5, 6)]
    assert [it.returncode for it in judged] == [3, 0]
