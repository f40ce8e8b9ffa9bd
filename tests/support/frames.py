"""Takes a recording's file apart and puts it together again, as docs/recording-format.md describes.

As a script, it writes the samples' files and payloads into a folder, for a fuzzer to start from.
"""

import dataclasses
import struct
import sys
import zlib
from pathlib import Path

import pyarrow

from support.paths import SAMPLES

HEADER = struct.Struct("<4sBBIIQQI")


@dataclasses.dataclass
class Frame:
    kind: int
    start_ns: int
    end_ns: int
    payload: bytes
    version: int = 2

    def __bytes__(self):
        stored = pyarrow.compress(self.payload, "zstd", asbytes=True)
        sizes, times = (len(stored), len(self.payload)), (self.start_ns, self.end_ns)
        header = HEADER.pack(b"\xf7PMR", self.version, self.kind, *sizes, *times, zlib.crc32(stored))
        return header + zlib.crc32(header).to_bytes(4, "little") + stored


def extents(data):
    """The kind, start and end of each frame."""
    start = 0
    while start < len(data):
        _, _, kind, stored_length, *_ = HEADER.unpack_from(data, start)
        yield kind, start, start + 38 + stored_length
        start += 38 + stored_length


def frames(data):
    for kind, start, end in extents(data):
        _, version, *_, length, start_ns, end_ns, _ = HEADER.unpack_from(data, start)
        payload = pyarrow.decompress(data[start + 38 : end], length, "zstd", asbytes=True)
        yield Frame(kind, start_ns, end_ns, payload, version)


def varint(number):
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7) if number > 0x7F else bytes([number])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for file in SAMPLES.glob("*/*.perfmpi"):
        for at, seed in enumerate([file.read_bytes(), *(frame.payload for frame in frames(file.read_bytes()))]):
            Path(sys.argv[1], f"{file.stem}.{at}").write_bytes(seed)
