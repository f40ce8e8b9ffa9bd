"""Masks keys and passwords, by the same rules as the recorder."""

from __future__ import annotations

import json
from collections.abc import Iterable

from ._commands import output_of

# By table. Datasets of earlier versions have these columns unmasked.
COLUMNS = {"processes": "command", "cells": "code"}


def masked(kind: str, texts: Iterable[str]) -> list[str]:
    """`kind` is `command` or `code`."""
    return list(json.loads(output_of("perfreport", "mask-secrets", kind, stdin=[*texts])))
