"""Damaged, partial and foreign input, made from the stored recording of format version 1."""

import zlib

from support.commands import report, tool
from support.frames import extents
from support.results import barriers


def test_a_missing_rank_is_named(files):
    files[1].unlink()
    result = report(files[0].parent)
    assert (result["job"]["ranks_missing"], barriers(result)) == ([1], {0: 30, 2: 30})
    assert "no readable file for rank 1" in result["warnings"][0]
    assert any("rank 1" in sentence and "not on record" in sentence for sentence in result["summary"])


def test_a_file_cut_anywhere_gives_a_report_that_says_so(files):
    whole = files[2].read_bytes()
    # Without its very last frame, a second copy of the ending, a file is still whole.
    for length in set(range(0, len(whole), 97)) - {list(extents(files[2].read_bytes()))[-1][1]}:
        files[2].write_bytes(whole[:length])
        result = report(files[0].parent)
        assert barriers(result)[0] == 30
        assert any("rank 2" in warning for warning in result["warnings"]), length


def test_a_changed_byte_loses_its_frame_and_no_more(files):
    whole = files[1].read_bytes()
    for kind, start, end in list(extents(files[1].read_bytes())):
        for at in (start + 7, end - 1):
            files[1].write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
            result = report(files[0].parent)
            assert any("Corrupt" in warning and "rank 1" in warning for warning in result["warnings"])
            assert kind == 2 or barriers(result) == {0: 30, 1: 30, 2: 30}


def test_errors_name_the_cause_and_the_remedy(files, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("not a recording\n" * 9)
    header = bytearray(files[0].read_bytes()[:34])
    header[4] = 99
    files[0].write_bytes(header + zlib.crc32(header).to_bytes(4, "little"))
    cases = {
        "empty": ("is empty", "perfmpi run"),
        "absent": ("No such file", "PERFMPI_DIR"),
        "notes.txt": ("not a perfmpi recording", "name the folder"),
        "job": ("version 99", "upgrade perfmpi"),
    }
    for program in ("perfmerge", "perfreport"):
        for name, phrases in cases.items():
            result = tool(program, tmp_path / name, check=False)
            assert (result.returncode, result.stdout) == (1, "")
            assert all(phrase in result.stderr for phrase in phrases), result.stderr
    assert not list(tmp_path.glob("**/merged"))
