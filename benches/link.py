#!/usr/bin/env python3
"""How true the link emulator is: delay, bandwidth, top speed, and what loss does to the figures."""

import json
import math
import random
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from common import Figure, Json, Tlscost, main

MOVED_BY_LOSS = ["wire_sent_bytes", "wire_received_bytes", "packets", "throughput_bytes_per_s"]
LONG_RUN_BLOCKS = 3000
DRAWS = 600
# A few more than the 50 that an interval needs, since the packets of a draw vary.
EXPECTED_LOSSES = 52


def plaintext(tlscost: Tlscost, *args: str) -> Json:
    flags = ["--link-mode", "packet", "--tls", "1.3", "--warmup", "0"]
    summary = tlscost.summary("run", *flags, *args)
    metrics: Json = summary["cases"][0]["metrics"]
    return metrics


def delay(tlscost: Tlscost) -> Iterator[Figure]:
    for rtt_ms in (10, 50):
        metrics = plaintext(tlscost, "--rtt", f"{rtt_ms}ms", "--size", "100", "-n", "15")
        error_ms = metrics["connect_s"]["median"] * 1e3 - rtt_ms
        name = f"median error of a {rtt_ms} ms round trip"
        yield Figure(name, f"{error_ms:+.2f} ms", "under 1 ms", abs(error_ms) < 1)


def bandwidth(tlscost: Tlscost) -> Iterator[Figure]:
    """What reached the client by its own clock, with the headers and repeats that use the link."""
    for kbit in (100, 1_000, 10_000, 100_000):
        size = kbit * 250
        metrics = plaintext(tlscost, "--bandwidth", f"{kbit}kbit", "--size", str(size), "-n", "1")
        wire_bits = 8 * metrics["wire_received_bytes"]["median"]
        seconds = metrics["wait_s"]["median"] + metrics["receive_s"]["median"]
        error = wire_bits / seconds / (kbit * 1e3) - 1
        yield Figure(f"error at {kbit:,} kbit/s", f"{error:+.1%}", "within 3%", abs(error) < 0.03)
        if repeats := metrics["repeated_packets"]["median"]:
            yield Figure("  packets that were sent again", f"{repeats:.0f}")


def unshaped(tlscost: Tlscost) -> Iterator[Figure]:
    metrics = plaintext(tlscost, "--rtt", "0", "--size", "100MB", "-n", "3")
    mbit = metrics["throughput_bytes_per_s"]["median"] * 8 / 1e6
    yield Figure("unshaped payload rate", f"{mbit:,.0f} Mbit/s", "at least 500", mbit >= 500)


def loss(tlscost: Tlscost) -> Iterator[Figure]:
    """Paquin, Stebila and Tamvada's handshakes: 31 ms, 3% loss, the TCP connect included."""
    flags = ["--rtt", "31ms", "--loss", "3%", "--warmup", "0", "-n", "200", "--seed", "1"]
    with tlscost.serve() as lab:
        url = f"tls://localhost:{lab.https_port}"
        summary = tlscost.summary("run", *flags, "--cacert", lab.ca, url)
    total = summary["cases"][0]["metrics"]["total_s"]
    median_ms, p99_ms = total["median"] * 1e3, total["p99"] * 1e3
    yield Figure("median at 3% loss", f"{median_ms:.1f} ms", "2 round trips", 62 < median_ms < 77)
    yield Figure("99th percentile at 3% loss", f"{p99_ms:,.0f} ms", "over 1 s", p99_ms > 1000)


def intervals(tlscost: Tlscost) -> Iterator[Figure]:
    """How often the interval of a few blocks, drawn from a long run, holds that run's mean."""
    with tempfile.TemporaryDirectory() as folder:
        files = {percent: Path(folder, f"{percent}.jsonl") for percent in (1, 3)}

        def long_run(percent: int) -> Json:
            flags = f"--tls 1.3 --size 1KiB --rtt 10ms --loss {percent}% -n {LONG_RUN_BLOCKS}"
            words = [*flags.split(), "--warmup", "0", "--timeout", "5min"]
            case: Json = replace(tlscost, limit_s=3600).summary(
                "run", *words, "-o", files[percent]
            )["cases"][1]
            return case

        with ThreadPoolExecutor() as pool:
            cases = dict(zip(files, pool.map(long_run, files), strict=True))
        for percent, case in cases.items():
            losses_each = percent / 100 * case["metrics"]["packets"]["mean"]
            for blocks in (7, math.ceil(EXPECTED_LOSSES / losses_each)):
                costs = list(drawn_costs(tlscost, files[percent], blocks))
                for name in MOVED_BY_LOSS:
                    true = case["cost"][name]["difference"]
                    held = sum(cost[name]["low"] <= true <= cost[name]["high"] for cost in costs)
                    yield Figure(f"{percent}%, {blocks} blocks: {name}", f"{held / DRAWS:.1%}")


def drawn_costs(tlscost: Tlscost, long_run: Path, blocks: int) -> Iterator[Json]:
    head, *lines = map(json.loads, long_run.read_text().splitlines())
    # `report` withholds the interval of too few blocks only if it knows of the loss.
    for case in head["plan"]["cases"]:
        case["settings"]["loss"] = 0.0
    head["plan"]["sampling"]["blocks"] = blocks
    by_block: dict[int, list[Json]] = {}
    for sample in (line["sample"] for line in lines if "sample" in line):
        by_block.setdefault(sample["block"], []).append(sample)
    chance, draw = random.Random(1), long_run.with_name("draw.jsonl")
    for _ in range(DRAWS):
        chosen = enumerate(chance.choices(list(by_block.values()), k=blocks))
        samples = [{"sample": it | {"block": place}} for place, block in chosen for it in block]
        draw.write_text("".join(json.dumps(line) + "\n" for line in [head, *samples, lines[-1]]))
        yield tlscost.summary("report", draw)["cases"][1]["cost"]


if __name__ == "__main__":
    BENCHMARKS = [delay, bandwidth, unshaped, loss, intervals]
    sys.exit(main(__doc__, {benchmark.__name__: benchmark for benchmark in BENCHMARKS}))
