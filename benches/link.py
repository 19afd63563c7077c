#!/usr/bin/env python3
"""How true the link emulator is: delay, bandwidth, top speed, and the tail under loss."""

import sys
from collections.abc import Iterator

from common import Figure, Json, Tlscost, main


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


if __name__ == "__main__":
    BENCHMARKS = {"delay": delay, "bandwidth": bandwidth, "unshaped": unshaped, "loss": loss}
    sys.exit(main(__doc__, BENCHMARKS))
