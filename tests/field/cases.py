"""The field. Each amount of work is chosen so that a healthy run lasts about 11 s on two cores."""

from zoo.cgroups import CpuQuota, MemoryLimit
from zoo.environments import BusyProcesses, SlowNetwork

from .case import Case, Fault
from .mount import SlowMount
from .programs import driver, gromacs, hpcc, lammps


def neighbour(rank, **timing):
    return Fault("cpu_contention", BusyProcesses(1), (rank,), **timing)


def quota(rank, cores, **timing):
    return Fault("cpu_quota", CpuQuota(cores), (rank,), **timing)


def slow_link(rate, **timing):
    return Fault("network", SlowNetwork(rate), **timing)


def slow_mount(megabytes_per_s, culprits=()):
    return Fault("io", SlowMount(megabytes_per_s), culprits)


def memory_limit(rank, megabytes, **timing):
    return Fault("memory_pressure", MemoryLimit(megabytes), (rank,), **timing)


# From the programs' sources and their own output.
MORE_PARTICLES = {"compute": "it pours in 3,000 particles over its first 23,000 steps, and they then pile up"}
LONGER_RANGE = {"compute": "its second run raises the cutoff from 1.12 to 2.5"}
DENSER = {"compute": "its barostat shrinks the box to under a tenth, so each particle gains neighbours"}

CASES = [
    Case("lammps-pour", lammps("pour/in.pour", times=1), quota(1, cores=0.4, onset=0.7), inherent=MORE_PARTICLES),
    Case("lammps-micelle", lammps("micelle/in.micelle", times=65), neighbour(0, onset=0.7), inherent=LONGER_RANGE),
    Case("lammps-crack", lammps("crack/in.crack", times=3.4), neighbour(1, onset=0.35, duration_s=6)),
    Case("lammps-flow", lammps("flow/in.flow.pois", times=42, dump_every=100), slow_mount(6, culprits=(0,))),
    Case("lammps-friction", lammps("friction/in.friction", times=4.5), quota(0, cores=0.3, onset=0.4, duration_s=5)),
    Case("lammps-peptide", lammps("peptide/in.peptide", times=3.5), slow_link("400mbit")),
    Case("lammps-colloid", lammps("colloid/in.colloid", times=3), neighbour(1), inherent=DENSER),
    Case("lammps-obstacle", lammps("obstacle/in.obstacle", times=3.3), slow_link("100mbit", onset=0.4, duration_s=5)),
    Case("gromacs-water", gromacs(steps=4200), slow_link("150mbit")),
    Case("hpcc", hpcc(size=2500), neighbour(1, onset=0.4)),
    Case("petsc4py-heat", driver("petsc_heat.py", 800), quota(1, cores=0.5)),
    Case("slepc4py-svd", driver("slepc_svd.py", 80), memory_limit(1, megabytes=120, duration_s=6)),
    Case("mpi4py-fft", driver("fft_diffusion.py", 1500), slow_link("2gbit")),
    Case("h5py-snapshots", driver("hdf5_snapshots.py", 380), slow_mount(25)),
    Case("emcee-fit", driver("emcee_fit.py", 90), quota(2, cores=0.2), ranks=3),
    Case(
        "futures-primes",
        driver("futures_primes.py", 300, options=["-m", "mpi4py.futures"]),
        quota(1, cores=0.15, onset=0.4),
        ranks=3,
    ),
]
