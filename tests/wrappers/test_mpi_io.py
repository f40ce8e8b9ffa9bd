"""MPI-IO."""

import pytest
from support.job import assert_detail_agrees_with_counters
from support.scenarios import once


@pytest.mark.timing
@pytest.mark.supports("MPI-IO")
def test_files(any_mpi, tmp_path):
    job = any_mpi.run(tmp_path, 2, "files.c")
    expected = once("File_write_at_all_end File_sync Barrier File_close") | {
        "File_open": (2, 0, 0),
        "Wait": (2, 0, 0),
        "File_write_ordered": (1, 4, 0),
        "File_write_shared": (1, 8, 0),
        "File_write_at_all": (1, 12, 0),
        "File_iwrite_at": (1, 16, 0),
        "File_write_at_all_begin": (1, 20, 0),
        "File_read_at": (1, 0, 20),
        "File_read_all": (1, 0, 24),
        "File_iread_at_all": (1, 0, 28),
    }
    assert [job.calls(0), job.calls(1), job.pairs] == [expected, expected, {}]
    assert job.longest_wait == ("MPI_File_write_ordered", 0, 1)
    assert_detail_agrees_with_counters(job)
