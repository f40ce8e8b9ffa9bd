"""Small Paraver traces. As a program, it writes them as the seeds of the fuzzer."""

import sys
from pathlib import Path

# As Extrae writes it. Task 2 waits 20 for a message, and task 1 waits 20 in the collective.
EXTRAE = {
    "prv": """#Paraver (01/01/2026 at 10:00):100000_ns:2(1,1):1:2(1:1,1:2),1
c:1:1:2:1:2
2:1:1:1:1:0:40000001:1:40000036:77
2:2:1:2:1:0:40000001:1
1:1:1:1:1:0:30000:1
2:1:1:1:1:2000:60000019:1
2:2:1:2:1:10000:50000001:2:70000001:1:80000001:1
2:1:1:1:1:28000:60000019:0
2:1:1:1:1:30000:50000001:1:42000050:500
3:1:1:1:1:30000:30000:2:1:2:1:10000:36000:4096:7
2:1:1:1:1:32000:50000001:0
2:2:1:2:1:36000:50000001:0
2:1:1:1:1:60000:50000002:10:50100001:8:50100002:8:50100004:1
2:2:1:2:1:80000:50000002:10
2:2:1:2:1:80000:50100001:8:50100002:8:50100004:1
2:1:1:1:1:84000:50000002:0
2:2:1:2:1:84000:50000002:0
2:1:1:1:1:100000:40000001:0
2:2:1:2:1:100000:40000001:0
""",
    "pcf": """EVENT_TYPE
9 50000001 MPI Point-to-point
VALUES
1 MPI_Send
2 MPI_Recv

EVENT_TYPE
9 50000002 MPI Collective Comm
VALUES
10 MPI_Allreduce

EVENT_TYPE
0 60000019 User function
VALUES
1 résoudre

EVENT_TYPE
7 42000050 PAPI_TOT_INS

EVENT_TYPE
0 70000001 Caller at level 1
VALUES
1 exch..halo [exchange_halo]

EVENT_TYPE
0 80000001 Caller line at level 1
VALUES
1 71 (halo.F90, solver)
""",
    "row": "LEVEL NODE SIZE 2\nnorth\nsouth\n\nLEVEL THREAD SIZE 2\nTHREAD 1.1.1\nTHREAD 1.2.1\n",
}

# As nsys2prv writes it: unsorted, without states, and with a colon more in the header.
NSYS2PRV = {
    "prv": """#Paraver (01/01/2026 at 10:00):100_ns:0:1:1:(3:1)
2:0:1:1:2:20:63000006:1:9101:64:9102:1:9103:1:9200:5
2:0:1:1:2:60:63000006:0
2:0:1:1:2:50:63000007:1
2:0:1:1:2:80:63000007:0
2:0:1:1:2:5:63000001:1:63000002:1024
2:0:1:1:2:15:63000001:0
2:0:1:1:1:10:63000000:1:9200:5
2:0:1:1:1:20:63000000:0
2:0:1:1:1:0:9700:1
2:0:1:1:1:100:9700:0
2:0:1:1:3:40:9403:90
3:0:1:1:1:10:10:0:1:1:2:20:20:0:55001
""",
    "pcf": "".join(
        f"    EVENT_TYPE\n0 {kind} {label}\nVALUES\n0 End\n1 {name}\n\n"
        for kind, label, name in [
            (63000000, "CUDA library call", "cudaLaunchKernel"),
            (63000001, "CUDA memcpy kernel", "[CUDA memcpy Host-to-Device]"),
            (63000006, "CUDA kernel", "gemm"),
            (63000007, "NCCL kernel", "AllReduce"),
            (9700, "NVTX pushpop ranges: torch", "forward"),
        ]
    )
    + "EVENT_TYPE\n7 9403 SMs Active [Throughput %]\n",
    "row": "LEVEL THREAD SIZE 3\nTHREAD 1.1.1\nCUDA-D2.S7\nMetrics GPU2\n",
}


def write(folder, trace, encode=str.encode):
    folder.mkdir(parents=True, exist_ok=True)
    for extension, text in trace.items():
        (folder / f"run.{extension}").write_bytes(encode(text))
    return folder / "run.prv"


if __name__ == "__main__":
    write(Path(sys.argv[1]), EXTRAE | {f"gpu.{extension}": text for extension, text in NSYS2PRV.items()})
