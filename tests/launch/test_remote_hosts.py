"""The library and its settings reach the ranks on other hosts."""

import shutil

import pytest
from support.commands import report
from support.hosts import hosts
from support.mpis import MPICH, OPEN_MPI, WHEELS
from support.paths import LIBRARY, RELEASE

REACHED = "Several hosts"


def printing_variables(mpi, *variables):
    """A job in which each rank prints some variables."""
    return [
        "sh",
        "-c",
        f'echo "has {" ".join("$" + name for name in variables)}"; exec "$0" 10',
        *mpi.program("busy.c"),
    ]


@pytest.mark.supports(REACHED)
@pytest.mark.parametrize("how", ["preload", "run"])
def test_the_library_and_its_settings_reach_other_hosts(any_mpi, tmp_path, how):
    folder = tmp_path / "a 'folder' $with=much; in it"
    settings = {"PERFMPI_DIR": folder.name, "LD_PRELOAD": LIBRARY.name}
    settings["LD_LIBRARY_PATH"] = f"{RELEASE}:{any_mpi.variables['LD_LIBRARY_PATH']}"
    if how == "run":
        settings = {"before": [RELEASE / "perfmpi", "run", "-o", folder.name, "--"], "LD_PRELOAD": ""}
    options = hosts(any_mpi, tmp_path, north="", south="")
    job = any_mpi.run(tmp_path, 2, "busy.c", 10, launcher_options=options, PERFMPI_DETAIL=" Off", **settings)
    result = report(folder)
    assert [(rank["host"], rank["calls"]["MPI_Allreduce"]["count"]) for rank in result["ranks"]] == [
        ("north", 10),
        ("south", 10),
    ]
    assert (result["job"]["traced_fraction"], result["warnings"], job.warnings) == (0, [], [])
    assert all(host["cores"] for host in result["hosts"])


@pytest.mark.parametrize("option", [["-genvnone"], ["-genvlist", "KEPT"], ["-envnone"]])
def test_hydra_that_passes_on_few_variables_still_passes_on_ours(tmp_path, option):
    options = [*hosts(MPICH, tmp_path, north="", south=""), *option]
    job = MPICH.run(
        tmp_path, 2, printing_variables(MPICH, "KEPT", "HIDDEN"), launcher_options=options, KEPT="kept", HIDDEN="hidden"
    )
    assert job.stdout.count("has kept \n" if "KEPT" in option else "has  \n") == 2
    assert job.pairs == {(0, 1): (10, 40), (1, 0): (10, 40)}


@pytest.mark.supports(REACHED)
def test_the_users_own_variables_and_preloads_stay(any_mpi, tmp_path):
    own = (
        ["-x", "OWN", "-x", "LD_PRELOAD=libm.so.6"]
        if any_mpi.family == "openmpi"
        else ["-genv", "LD_PRELOAD", "libm.so.6"]
    )
    options = [*hosts(any_mpi, tmp_path, north="", south=""), *own]
    job = any_mpi.run(
        tmp_path, 2, printing_variables(any_mpi, "OWN", "LD_PRELOAD"), launcher_options=options, OWN="kept"
    )
    assert job.stdout.count(f"has kept libm.so.6:{LIBRARY}\n") == 2
    assert job.pairs == {(0, 1): (10, 40), (1, 0): (10, 40)}


@pytest.mark.parametrize("open_mpi", [OPEN_MPI, WHEELS[0]], ids=lambda mpi: mpi.name)
def test_open_mpis_other_ways_to_start_ranks_still_work(open_mpi, tmp_path):
    """A list of variables, two programs, one that is found in the current folder, and hosts that start other hosts."""
    shutil.copy(*open_mpi.program("busy.c"), tmp_path / "app")
    chain = ["--mca", "routed_radix", "1", "--mca", "mca_base_env_list", "OWN"]
    options = [*hosts(open_mpi, tmp_path, north="", south="", west=""), *chain]
    command = ["app", "10", ":", "-n", "1", *printing_variables(open_mpi, "OWN")]
    job = open_mpi.run(tmp_path, 3, command, launcher_options=options, OWN="kept", PRTE_MCA_rml_base_radix=1)
    assert "has kept" in job.stdout
    assert len(job.files) == 4
    assert {rank["host"] for rank in job.report["ranks"]} == {"north", "south", "west"}


@pytest.mark.parametrize("place", ["option", "variable", "file"])
def test_the_users_own_launch_agent_stays(tmp_path, place):
    agent = "cd /tmp && exec env OWN=kept orted"
    options = hosts(OPEN_MPI, tmp_path, north="", south="") + ["--launch-agent", agent] * (place == "option")
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text(f"orte_launch_agent = {agent}\n" * (place == "file"))
    settings = {"OMPI_MCA_orte_launch_agent": agent} if place == "variable" else {}
    job = OPEN_MPI.run(
        tmp_path, 2, printing_variables(OPEN_MPI, "OWN"), launcher_options=options, HOME=tmp_path, **settings
    )
    assert (job.stdout.count("has kept"), len(job.files)) == (2, 2)


@pytest.mark.supports(REACHED)
def test_a_host_without_the_library_runs_and_node_local_folders_merge(any_mpi, tmp_path):
    for folder in ["lib", "recording", "gathered/north", "gathered/west"]:
        (tmp_path / folder).mkdir(parents=True)
    own_disk = {host: f"mount --bind {tmp_path}/gathered/{host} {tmp_path}/recording" for host in ("north", "west")}
    options = hosts(
        any_mpi, tmp_path, north=own_disk["north"], south=f"mount -t tmpfs none {tmp_path}/lib", west=own_disk["west"]
    )
    job = any_mpi.run(
        tmp_path, 3, "busy.c", 10, launcher_options=options, LD_PRELOAD=shutil.copy(LIBRARY, tmp_path / "lib")
    )
    assert (job.stdout, job.files) == ("10\n", [])
    for inputs in [[tmp_path / "gathered"], [tmp_path / "gathered/west", tmp_path / "gathered/north"]]:
        result = report(*inputs)
        assert ([rank["host"] for rank in result["ranks"]], result["job"]["ranks_missing"]) == (["north", "west"], [1])
        assert "rank 1" in result["warnings"][0]


def test_a_programs_own_arguments_are_not_taken_for_the_launchers(mpi, tmp_path):
    arguments = ["-x", "LD_PRELOAD=a.so", "-env", "LD_PRELOAD", "a.so", "--launch-agent", "orted"]
    assert mpi.run(tmp_path, 1, ["echo", *arguments]).stdout.split() == arguments
