"""Keeps the zoo's recordings in the repository, so that the quick tests judge the rules without any timing."""

import dataclasses
import io
import sys
import tarfile
from pathlib import Path

from support.frames import frames
from support.paths import ROOT

ARCHIVE = Path(__file__).with_name("stored.tar.xz")
LARGEST_BYTES = 70_000
DEFINITIONS = 1


def without_local_paths(frame):
    """Slashes pad the new paths, since a record gives the length of its text."""
    payload = frame.payload
    for local, neutral in [(ROOT, b"/src"), (sys.base_prefix, b"/usr")] if frame.kind == DEFINITIONS else []:
        local = bytes(Path(local))
        payload = payload.replace(local, neutral.ljust(len(local), b"/")[: len(local)])
    return dataclasses.replace(frame, payload=payload)


def stored_files():
    with tarfile.open(ARCHIVE) as archive:
        return {Path(entry.name): archive.extractfile(entry).read() for entry in archive}


def store(verdicts, folder):
    """Renews stored cases. It adds the misses, the small ones and the smallest of each cause."""
    cases = [verdict.case for verdict in verdicts]
    files_of = {case.name: sorted((folder / case.name).glob("recording/*/*.perfmpi")) for case in cases}
    sizes = {name: sum(file.stat().st_size for file in files) for name, files in files_of.items()}
    smallest = {case.cause: case.name for case in sorted(cases, key=lambda case: -sizes[case.name])}
    kept_at_any_size = stored_names() | set(smallest.values()) | {it.name for it in verdicts if it.misses}
    contents = {path: content for path, content in stored_files().items() if path.parts[0] not in files_of}
    for case in cases:
        if sizes[case.name] > LARGEST_BYTES and case.name not in kept_at_any_size:
            continue
        for file in files_of[case.name]:
            neutral_frames = map(without_local_paths, frames(file.read_bytes()))
            contents[file.relative_to(folder)] = b"".join(map(bytes, neutral_frames))
        contents[Path(case.name, "truth.json")] = (folder / case.name / "truth.json").read_bytes()
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path, content in contents.items():
            entry = tarfile.TarInfo(str(path))
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def stored_names():
    return {path.parts[0] for path in stored_files()}


def unpack(folder):
    for path, content in stored_files().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
