"""Makes exports in the schema of Nsight Systems, as stubs for those of a GPU. Times are in milliseconds."""

import collections
import contextlib
import itertools
import sqlite3

EPOCH_NS = 1_800_000_000 * 10**9
KERNELS, RUNTIME, COPIES = (f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "RUNTIME", "MEMCPY"))
GEOMETRY = {"gridX": 64, "gridY": 2, "gridZ": 1, "blockX": 128, "blockY": 1, "blockZ": 1, "registersPerThread": 40}


def global_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


def ns(milliseconds):
    return None if milliseconds is None else round(milliseconds * 10**6)


class Export:
    def __init__(self, host="n1", epoch_ns=EPOCH_NS):
        self.tables, self.strings, self.correlations = collections.defaultdict(list), {}, {}
        self.add("TARGET_INFO_SYSTEM_ENV", name="Hostname", value=host)
        self.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=epoch_ns)

    def add(self, table, span=None, /, **columns):
        self.tables[table].append((dict(zip(["start", "end"], map(ns, span))) if span else {}) | columns)

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings) + 1)

    def call(self, pid, span, name, tid=None):
        """Returns its correlation id. Those repeat between processes."""
        number = next(self.correlations.setdefault(pid, itertools.count(1)))
        self.add(RUNTIME, span, globalTid=global_id(pid, tid or pid), correlationId=number, nameId=self.string(name))
        return number

    def work(self, table, pid, span, device=0, stream=7, launch=None, **columns):
        self.add(
            table, span, globalPid=global_id(pid), deviceId=device, streamId=stream, correlationId=launch, **columns
        )

    def kernel(self, pid, span, name, **where):
        names = {"shortName": self.string(name), "demangledName": self.string(f"void {name}<float>(float*)")}
        self.work(KERNELS, pid, span, **where, **names, **GEOMETRY)

    def range(self, pid, span, text, kind=59, domain=0):
        self.add("NVTX_EVENTS", span, globalTid=global_id(pid, pid), eventType=kind, text=text, domainId=domain)

    def mpi(self, pid, span, name, table="OTHER", **columns):
        self.add(f"MPI_{table}_EVENTS", span, globalTid=global_id(pid, pid), textId=self.string(name), **columns)

    def save(self, path):
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)")
            database.executemany(
                "INSERT INTO StringIds VALUES (?, ?)", [(id, text) for text, id in self.strings.items()]
            )
            for table, rows in self.tables.items():
                columns = list(dict.fromkeys(column for row in rows for column in row))
                database.execute(f"CREATE TABLE {table} ({', '.join(f'`{column}`' for column in columns)})")
                values = [[row.get(column) for column in columns] for row in rows]
                database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", values)
        return path


def training(steps=10, gemm_ms=(40, 20), step_ms=100, kernel="gemm", pids=(100, 200), **where):
    """In each step, on each GPU: a copy from 5 to 15, a kernel from 10, and NCCL from 40 to 70. Each rank is in CUDA for 23."""
    export = Export(**where)
    for (device, pid), step in itertools.product(enumerate(pids), range(steps)):
        span = lambda start, end, at=1000 + step * step_ms: (at + start, at + end)
        export.range(pid, span(0, step_ms), f"step {step}")
        export.range(pid, span(0, 50), f"forward, seq = {step}, op_id = {7 * step}")
        launches = ["cudaMemcpyAsync_v3020", "cudaLaunchKernel_v7000", "cuLaunchKernelEx"]
        copy, compute, reduce = (export.call(pid, span(at, at + 1), name) for at, name in enumerate(launches))
        export.call(pid, span(60, 80), "cudaStreamSynchronize_v3020")
        export.call(pid, span(85, 95), "cudaEventQuery_v3020", tid=pid + 5)
        export.work(COPIES, pid, span(5, 15), device, stream=9, launch=copy, bytes=1000, copyKind=1)
        export.kernel(pid, span(10, 10 + gemm_ms[device]), kernel, device=device, launch=compute)
        export.kernel(pid, span(40, 70), "ncclDevKernel_AllReduce", device=device, stream=8, launch=reduce)
    return export
