#!/usr/bin/env python3
"""Measures `tlscost crypto` against its targets. Needs openssl."""

import os
import sys
import time
from collections.abc import Iterator
from statistics import median

import common
from common import Figure, Json, Tlscost

# Each is our algorithm and operation, and what `openssl speed -mr` takes and prints for it.
PEERS = [
    ("AES-128-GCM", "encrypt", "-bytes 16384 -evp aes-128-gcm", "+F:", -1),
    ("SHA-256", "hash", "-bytes 16384 -evp sha256", "+F:", -1),
    ("RSA-2048", "sign", "rsa2048", "+F2:", 3),
    ("RSA-2048", "verify", "rsa2048", "+F2:", 4),
    ("ECDSA-P-256", "sign", "ecdsap256", "+F4:", 3),
    ("ECDSA-P-256", "verify", "ecdsap256", "+F4:", 4),
    ("ECDH-P-256", "agree", "ecdhp256", "+F5:", 3),
    ("X25519", "agree", "ecdhx25519", "+F5:", 3),
]


def default_set(tlscost: Tlscost) -> Iterator[Figure]:
    yield from whole_run(tlscost, "Default set", 15)


def everything(tlscost: Tlscost) -> Iterator[Figure]:
    yield from whole_run(tlscost, "--all", 120, "--all")


def whole_run(tlscost: Tlscost, name: str, limit_s: int, *flags: str) -> Iterator[Figure]:
    began, cpu_before = time.perf_counter(), children_cpu_s()
    results = tlscost.summary("crypto", *flags)["results"]
    took_s, cpu_s = time.perf_counter() - began, children_cpu_s() - cpu_before
    value = f"{took_s:.1f} s ({cpu_s:.1f} s of CPU)"
    yield Figure(f"{name}, {len(results)} rows", value, f"under {limit_s} s", took_s < limit_s)

    rates = [rate(row) for row in results if not row["skipped"] and not is_slow_kind(row)]
    margins = [(r["high"] - r["low"]) / 2 / r["median"] for r in rates if r["low"] is not None]
    within = sum(margin <= 0.05 for margin in margins) / len(rates)
    value = f"±{median(margins):.1%} ({within:.0%} within 5%)"
    yield Figure(f"{name}, median interval", value, "within 5%", median(margins) <= 0.05)


def children_cpu_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def is_slow_kind(row: Json) -> bool:
    name = str(row["algorithm"])
    return name.startswith("SLH-DSA") or (name.startswith("RSA") and row["operation"] == "keygen")


def against_openssl(tlscost: Tlscost) -> Iterator[Figure]:
    """Both divide by CPU time. The system's OpenSSL may be another version than the built-in."""
    openssl = common.program("openssl")
    yield Figure("Peer", " ".join(common.output(openssl, "version").split()[:2]))
    printed: dict[str, list[str]] = {}
    for algorithm, operation, flags, prefix, column in PEERS:
        if flags not in printed:
            command = [openssl, "speed", "-mr", "-seconds", "1", *flags.split()]
            printed[flags] = common.output(*command).splitlines()
        line = next(line for line in printed[flags] if line.startswith(prefix))
        theirs = float(line.split(":")[column])
        summary = tlscost.summary("crypto", algorithm, "--size", "16KiB", "-n", "10")
        ours = median_rate(summary, algorithm, operation)
        value = f"{ours:.4g} / {theirs:.4g} = {ours / theirs:.2f}"
        is_close = abs(ours / theirs - 1) <= 0.2
        yield Figure(f"{algorithm} {operation}, over openssl", value, "within 20%", is_close)


def snow3g(tlscost: Tlscost) -> Iterator[Figure]:
    summary = tlscost.summary("crypto", "uea2", "uia2", "--size", "16KiB")
    for family, form, operation in [
        ("UEA2", "fast", "encrypt"),
        ("UIA2", "fast", "make"),
        ("UIA2", "portable", "make"),
    ]:
        plain = median_rate(summary, f"{family}-plain", operation)
        fast = median_rate(summary, f"{family}-{form}", operation)
        value = f"{fast / plain:,.0f}x ({fast / 1e6:,.0f} / {plain / 1e6:.2f} MB/s)"
        yield Figure(f"{family}, {form} over plain", value, "at least 100x", fast >= 100 * plain)


def rate(row: Json) -> Json:
    figure: Json = row["metrics"].get("bytes_per_s") or row["metrics"]["operations_per_s"]
    return figure


def median_rate(summary: Json, algorithm: str, operation: str) -> float:
    rows = {(row["algorithm"], row["operation"]): row for row in summary["results"]}
    return float(rate(rows[algorithm, operation])["median"])


BENCHMARKS = {
    "default": default_set,
    "openssl": against_openssl,
    "snow3g": snow3g,
    "all": everything,
}

if __name__ == "__main__":
    sys.exit(common.main(__doc__, BENCHMARKS))
