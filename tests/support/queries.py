"""Runs the queries of docs/dataset.md, and holds them to the report."""

import json
import re
import subprocess

from pytest import approx

from support.commands import report
from support.paths import ROOT

BLOCKS = re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs/dataset.md").read_text())
SQL = [query for kind, text in BLOCKS if kind == "sql" for query in text.split(";") if query.strip()]

# Each goes on from the documented code, and gives the rows of every query.
ROWS = {
    "pandas": "[frame.reset_index().values.tolist() for frame in (calls, pairs, waiting)]",
    "duckdb": f"[duckdb.sql(query).fetchall() for query in {SQL}]",
    "pyspark": f"[[list(row) for row in spark.sql(query).collect()] for query in {SQL}]",
}


def assert_queries_agree_with_the_report(engine, python, merged):
    (code,) = (text for kind, text in BLOCKS if kind == "python" and re.search(rf"(import|from) {engine}\b", text))
    program = f"{code.replace('perfmpi-out/JOB/merged', str(merged))}\nimport json\nprint(json.dumps({ROWS[engine]}))"
    result = subprocess.run([python, "-c", program], capture_output=True, text=True, cwd=merged, check=False)
    assert result.returncode == 0, result.stderr
    calls, pairs, waiting = json.loads(result.stdout.splitlines()[-1])
    expected = report(merged)
    assert {(rank, name): rest for rank, name, *rest in calls} == {
        (rank["rank"], name): [call["count"], approx(call["time_s"]), call["bytes_sent"]]
        for rank in expected["ranks"]
        for name, call in rank["calls"].items()
    }
    assert sorted(pairs) == [[it["src"], it["dst"], it["messages"], it["bytes"]] for it in expected["pairs"]]
    assert dict(waiting) == approx({rank["rank"]: rank["wait_s"] for rank in expected["ranks"]}, rel=1e-3)
