#!/usr/bin/env python3
"""Does ten times the input cost about ten times the CPU? Needs openssl."""

import json
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import capture
import common
import store
from common import Figure, Tlscost

MOST_RATIO = 15

# Makes an input of the given size at the given path, and gives the command that reads it.
Maker = Callable[[Path, int], list[str | Path]]


def files(tlscost: Tlscost) -> Iterator[Figure]:
    def results(path: Path, samples: int) -> list[str | Path]:
        real = path.with_name("real.jsonl")
        tlscost.summary("run", "--tls=1.3", f"-n{store.REAL_BLOCKS}", "--force", "-o", real)
        store.lengthen(real, path, samples)
        return ["report", path, "--csv", path.with_name("csv"), "--html", path.with_name("html")]

    def changes(path: Path, samples: int) -> list[str | Path]:
        results(path, samples)
        return ["diff", path, path]

    yield scaling(tlscost, "capture: connections", 1000, connections)
    yield scaling(tlscost, "capture: connections open", 2000, open_connections)
    yield scaling(tlscost, "capture: secrets", 20_000, secrets)
    yield scaling(tlscost, "energy: rows", 100_000, rows)
    yield scaling(tlscost, "energy: pulses", 10_000, pulses)
    yield scaling(tlscost, "report: samples", 3000, results)
    yield scaling(tlscost, "diff: samples", 3000, changes)


def runs(tlscost: Tlscost) -> Iterator[Figure]:
    def run(flags: str) -> Maker:
        return lambda _, size: ["run", "--tls=1.3", "--warmup=0", *flags.format(size).split()]

    yield scaling(tlscost, "study: sizes", 1000, study)
    yield scaling(tlscost, "run: blocks", 100, run("-n{}"))
    yield scaling(tlscost, "run: sizes", 200, run("-n1 --size=1..{}:1"))
    yield scaling(tlscost, "run: MB of payload", 50, run("-n1 --size={}MB"))


def scaling(tlscost: Tlscost, name: str, size: int, make: Maker) -> Figure:
    small, large = (cpu_s(tlscost, make, each) for each in (size, 10 * size))
    value = f"{small:.2f} to {large:.2f} s, {large / small:.1f}x"
    is_met = large / small <= MOST_RATIO
    return Figure(f"{name}, {size:,} to {10 * size:,}", value, f"at most {MOST_RATIO}x", is_met)


def cpu_s(tlscost: Tlscost, make: Maker, size: int) -> float:
    """User and system, with the lab's."""

    def spent_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        command = make(Path(folder, "input"), size)
        before = spent_s()
        common.output(tlscost.path, *command)
        return spent_s() - before


def connections(path: Path, count: int, packets: int | None = None) -> list[str | Path]:
    common.output(
        common.program("openssl"),
        *["req", "-x509", "-nodes", "-subj", "/CN=bench.example", "-newkey", "ed25519"],
        *["-keyout", str(path.with_name("key.pem")), "-out", str(path.with_name("cert.pem"))],
    )
    kinds = [capture.segments(capture.conversation(path.parent, 2000))[:packets]]
    batch = capture.generate(path, 100, kinds)
    capture.generate(path, path.stat().st_size * (count / batch - 0.5), kinds)
    return ["capture", path]


def open_connections(path: Path, count: int) -> list[str | Path]:
    return connections(path, count, packets=4)


def secrets(path: Path, count: int) -> list[str | Path]:
    log = path.with_name("keys")
    log.write_text("".join(f"CLIENT_RANDOM {n:064x} {n:096x}\n" for n in range(count)))
    return [*connections(path, capture.OPEN_AT_ONCE), "--keylog", log]


def rows(path: Path, count: int) -> list[str | Path]:
    lines = (f"{n / 1000},{1 + n % 7 / 10},{n // 2 % 2}\n" for n in range(count))
    path.write_text("Time (s),Power (W),D0\n" + "".join(lines))
    return ["energy", path]


def pulses(path: Path, count: int) -> list[str | Path]:
    return [*rows(path, 4 * count), "--marker=D0", "--csv", path.with_name("csv")]


def study(path: Path, count: int) -> list[str | Path]:
    path.write_text(f"tls = 1.3\nsize = {json.dumps(list(range(count)))}\n")
    return ["run", path, "--dry-run"]


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"files": files, "runs": runs}))
