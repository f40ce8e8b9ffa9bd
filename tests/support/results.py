"""Picks values out of reports, datasets and output folders."""

import duckdb


def causes(report):
    return [(finding["cause"], finding["ranks"]) for finding in report["findings"]]


def barriers(result):
    return {rank["rank"]: rank["calls"].get("MPI_Barrier", {"count": 0})["count"] for rank in result["ranks"]}


def saturation_means(job):
    return {metric["key"]: metric["mean"] for metric in job.report["saturation"]["metrics"]}


def gpu_column(job, name):
    return [gpu[name] for gpu in job.report["gpus"]]


def query(merged, table, columns, rest=""):
    return duckdb.sql(f"select {columns} from '{merged}/dataset/{table}/*.parquet' {rest}").fetchall()


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
