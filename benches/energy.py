#!/usr/bin/env python3
"""Measures `tlscost energy` against its targets. Needs GNU time, and 300 MB of disk."""

import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import common
from common import Figure, Tlscost

ROWS = 10_000_000
BLOCK_ROWS = 100_000


def write_log(path: Path) -> None:
    """A Nordic PPK2 export at 100 kHz, with its digital channels."""
    rng = random.Random(1)
    currents = [f"{rng.uniform(4000, 6000):.3f},00000000\n" for _ in range(BLOCK_ROWS)]
    with path.open("w") as log:
        log.write("Timestamp(ms),Current(uA),D0-D7\n")
        for first in range(0, ROWS, BLOCK_ROWS):
            log.writelines(f"{(first + row) / 100},{rest}" for row, rest in enumerate(currents))


def long_log(tlscost: Tlscost) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        log, usage = Path(folder, "ppk2.csv"), Path(folder, "usage")
        write_log(log)
        timer: list[str | Path] = [common.program("time"), "-f", "%M %U %S", "-o", usage]
        began = time.perf_counter()
        summary = tlscost.summary("energy", log, "--voltage", "3V", wrapper=timer)
        seconds = time.perf_counter() - began
        peak_kib, user_s, system_s = map(float, usage.read_text().split())
    if summary["log"]["rows"] != ROWS or abs(summary["energy_j"] / 1.5 - 1) > 0.01:
        raise SystemExit(f"the log was misread: {summary}")
    peak_mb = peak_kib * 1024 / 1e6
    yield Figure("10 million rows, time", f"{seconds:.2f} s", "under 5 s", seconds < 5)
    yield Figure("10 million rows, CPU", f"{user_s + system_s:.2f} s")
    yield Figure("10 million rows, peak memory", f"{peak_mb:.1f} MB", "under 50 MB", peak_mb < 50)


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"long-log": long_log}))
