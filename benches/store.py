#!/usr/bin/env python3
"""Measures a long study and `report` against their targets. Needs GNU time and 1 GB of disk."""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import common
from common import Figure, Tlscost

SWEEP = ["--tls", "1.3", "--size", "1KiB..1MiB:1KiB", "-n", "10"]
REAL_BLOCKS = 200
# Only a case's first samples carry their handshake messages.
DETAILED_BLOCKS = 25


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    megabytes: float

    def times(self) -> str:
        return f"{self.wall_s:.1f} s (CPU {self.cpu_s:.1f} s)"


def sweep(tlscost: Tlscost) -> Iterator[Figure]:
    """Plaintext and TLS at every size from 1 KiB to 1 MiB, saved as it runs."""
    with tempfile.TemporaryDirectory() as folder:
        text, usage = timed(tlscost, "run", *SWEEP, "--json", "-o", Path(folder, "sweep.jsonl"))
    samples = good_samples(text)
    yield Figure("Size sweep, good samples", f"{samples:,}", "20,480", samples == 20_480)
    yield Figure("Size sweep, time", usage.times(), "at most 60 s", usage.wall_s <= 60)


def report(tlscost: Tlscost) -> Iterator[Figure]:
    """The files repeat the samples of a real run under new block numbers."""
    with tempfile.TemporaryDirectory() as folder:
        real, long = Path(folder, "real.jsonl"), Path(folder, "long.jsonl")
        tlscost.summary("run", "--tls", "1.3", "-n", str(REAL_BLOCKS), "-o", real)
        small = report_on(tlscost, real, long, 100_000)
        large = report_on(tlscost, real, long, 1_000_000)
        size = f"{long.stat().st_size / 1e6:.0f} MB"
        page = timed(tlscost, "report", long, "--html", Path(folder, "report.html"))[1]
    yield Figure("A million samples, file", size)
    for name, usage in [("Report", large), ("With --html", page)]:
        yield Figure(f"{name}, time", usage.times(), "under 10 s", usage.wall_s < 10)
        memory = f"{usage.megabytes:.0f} MB"
        yield Figure(f"{name}, peak memory", memory, "under 500 MB", usage.megabytes < 500)
    for name, more, less in zip(("time", "CPU", "memory"), large, small, strict=True):
        ratio = more / less
        yield Figure(f"Ten times the samples, {name}", f"{ratio:.1f}x", "at most 12x", ratio <= 12)


def report_on(tlscost: Tlscost, real: Path, long: Path, samples: int) -> Usage:
    lengthen(real, long, samples)
    text, usage = timed(tlscost, "report", long, "--json")
    counted = good_samples(text)
    if counted != samples:
        raise SystemExit(f"report counted {counted} of {samples} samples")
    return usage


def good_samples(summary: str) -> int:
    return sum(case["samples"]["ok"] for case in json.loads(summary)["cases"])


def lengthen(real: Path, long: Path, samples: int) -> None:
    header, *lines = real.read_text().splitlines(keepends=True)
    counted = [line for line in lines if '"stage":"counted"' in line]
    cases = len(counted) // REAL_BLOCKS
    detailed, plain = counted[: DETAILED_BLOCKS * cases], counted[DETAILED_BLOCKS * cases :]
    around_block = [
        (line[: line.index('"block":')], line[line.index(',"stage":') :]) for line in plain
    ]
    with long.open("w") as file:
        file.writelines([header, f'{{"schedule":{{"blocks":{samples // cases}}}}}\n', *detailed])
        for index in range(len(detailed), samples):
            before, after = around_block[index % len(around_block)]
            file.write(f'{before}"block":{index // cases}{after}')
        file.write(lines[-1])


def timed(tlscost: Tlscost, *args: str | Path) -> tuple[str, Usage]:
    with tempfile.NamedTemporaryFile("r") as log:
        wrapper = [common.program("time"), "-f", "%e %U %S %M", "-o", log.name]
        text = common.output(*wrapper, tlscost.path, *args)
        wall_s, user_s, system_s, kibibytes = map(float, log.read().split())
    return text, Usage(wall_s, user_s + system_s, kibibytes * 1024 / 1e6)


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"sweep": sweep, "report": report}))
