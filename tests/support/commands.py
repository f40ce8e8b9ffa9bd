"""Runs perfmpi's commands, and waits for conditions."""

import json
import subprocess
import time

from support.paths import RELEASE

TIMEOUT_S = 180


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def tool(name, *arguments, check=True, **options):
    command = [RELEASE / name, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False, **options)
    assert not check or result.returncode == 0, result.stderr
    return result


def report(*arguments):
    return json.loads(tool("perfreport", *arguments, "--format", "json").stdout)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def error_message(name, *arguments, status=1, **options):
    """What a tool says when it gives no result."""
    result = tool(name, *arguments, check=False, **options)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    return result.stderr
