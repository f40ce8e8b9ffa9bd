"""Traces that hold less than a whole run, or more than its ranks."""

import pytest
from pytest import approx
from support.commands import report
from support.paraver import EXTRAE, write

HEADER = "#Paraver (01/01/2026 at 10:00):{end}_ns:1(5):{applications}\nc:1:1:2:1:2\n"
ONE_APPLICATION = "1:2(1:1,1:1),1"
CUTTER = '#20260101100000:CUTTER:ORIGINAL:"run.prv":5000:5000:6000\n'

# As Paraver's cutter leaves it. Task 1 begins in a wait, and its last call is ended at the end of the cut.
# The first state of task 2 has been removed. They run for 600 and 300 of the 800 from 100 to 900.
RECORDS = """1:1:1:1:1:100:200:8
1:1:1:1:1:200:800:1
2:1:1:1:1:200:50000001:0
1:2:1:2:1:300:600:1
1:2:1:2:1:600:900:13
2:2:1:2:1:600:50000002:10:50100004:1
1:1:1:1:1:800:900:13
2:1:1:1:1:800:50000002:10:50100004:1
2:2:1:2:1:900:50000002:0
2:1:1:1:1:1000:50000002:0
"""

# As Extrae's readers of uncore counters. It lists their communicator under the first application.
READERS = """c:1:2:3:1:2:3
2:3:2:1:1:0:50000003:31
2:3:2:1:1:10:50000003:0
1:3:2:1:1:10:1000:1
2:3:2:1:1:500:46096880:2241
2:4:2:2:1:500:46096880:2268
2:5:2:3:1:1000:46096880:2271
"""


def imported(folder, records, end=1000, applications=ONE_APPLICATION):
    trace = HEADER.format(end=end, applications=applications) + CUTTER + records
    return report(write(folder, {"prv": trace, "pcf": EXTRAE["pcf"], "row": "LEVEL THREAD SIZE 1\nTHREAD 1.1.1\n"}))


def check_the_efficiencies(found):
    assert [round(rank["compute_s"] * 1e9) for rank in found["ranks"]] == [600, 300]
    assert (found["efficiency"]["load_balance"], found["efficiency"]["communication"]) == approx((450 / 600, 600 / 800))


@pytest.mark.parametrize("end", [1000, 90000], ids=["shifted", "with its original length"])
def test_a_cut_trace_counts_only_the_running_states_that_it_has(tmp_path, end):
    found = imported(tmp_path, RECORDS, end)
    check_the_efficiencies(found)
    assert found["warnings"] == []


def test_an_application_that_only_reads_counters_has_no_ranks(tmp_path):
    found = imported(tmp_path, READERS + RECORDS, applications="2:2(1:1,1:1),3(1:1,1:1,1:1),2")
    check_the_efficiencies(found)
    (warning,) = found["warnings"]
    assert warning.startswith("Left out: 3 tasks")


def test_a_task_that_the_cutter_left_out_is_missing_and_not_busy(tmp_path):
    found = imported(tmp_path, RECORDS, applications="1:3(1:1,1:1,1:1),1")
    check_the_efficiencies(found)
    assert any("nothing of rank 2" in warning for warning in found["warnings"])
