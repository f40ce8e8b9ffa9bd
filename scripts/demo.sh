#!/usr/bin/env bash
# Records examples/train.py under this machine's MPI, and reports on it. Arguments go to the example.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ "$(mpirun --version 2>&1)" =~ "Open MPI"|OpenRTE ]]; then
    launcher=(mpirun -n "${RANKS:-4}" --oversubscribe)
    export MPI4PY_MPIABI=openmpi OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
else
    # MPICH spins without yielding, so with more ranks than cores it crawls.
    launcher=(mpirun -n "${RANKS:-$(($(nproc) < 4 ? 2 : 4))}")
    export MPI4PY_MPIABI=mpich LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$PWD/build/mpich"
fi

set -x
target/release/perfmpi run -- "${launcher[@]}" build/venv/bin/python examples/train.py "$@"
target/release/perfmerge
