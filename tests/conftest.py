import pytest
from harness import MPICH, OPEN_MPI


@pytest.fixture(params=[OPEN_MPI, MPICH], ids=lambda mpi: mpi.name)
def mpi(request):
    return request.param
