#!/usr/bin/env python3
"""Holds `tlscost predict` against `run`, with this machine as the device, and times it."""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import common
from common import Figure, Json, Line, Tlscost

LIBRARIES = ["openssl", "rustls", "mbedtls", "wolfssl"]
GROUPS = "X25519,P-256,P-384,X25519MLKEM768"
KEYS = "ecdsa-p256,ecdsa-p384,ed25519,rsa-2048,rsa-3072,ml-dsa-44,ml-dsa-65"
# Plaintext twins count among the cases.
THOUSANDS = {
    "1,000 sizes": "--tls 1.3 --group X25519 --connection full --size 1KB..1000KB:2KB --link lte",
    "1,000 mixed cases": f"--tls 1.3 --group {GROUPS} --key-type {KEYS} --chain-depth 1,2"
    " --connection full --link lte,nb-iot,wifi --protocol http1,mqtt,coap --size 200,10KB",
    "1,000 different handshakes": f"--tls 1.3 --group {GROUPS} --key-type {KEYS}"
    " --chain-depth 1,2,3 --connection full,resumed --auth server,mutual --cipher"
    " TLS_AES_128_GCM_SHA256,TLS_AES_256_GCM_SHA384,TLS_CHACHA20_POLY1305_SHA256",
}
OVER_TCP = "--protocol http1,http2,mqtt --direction down,up --group X25519"
GRID = [
    f"--link {link} {flags}"
    for link in ["lte", "dsl", "3g"]
    for flags in [
        f"{OVER_TCP} --tls 1.2,1.3 --connection full --size 200",
        f"{OVER_TCP} --tls 1.2,1.3 --connection resumed --size 60KB",
        *(
            f"--protocol {protocol} --tls 1.2,1.3 --group P-256 --connection full --size 2KB"
            " --auth server,mutual,psk --key-type ecdsa-p256,rsa-2048 --chain-depth 1,3"
            for protocol in ["http1", "raw", "http2", "mqtt"]
        ),
        "--protocol raw,grpc --tls 1.3 --group X25519MLKEM768 --connection full --size 10KB"
        " --key-type rsa-2048,ml-dsa-44 --chain-depth 1,4",
        "--protocol coap --tls 1.2,1.3 --group X25519 --connection full,resumed --size 200,3KB",
    ]
] + [
    "--link nb-iot --protocol http1,mqtt,coap --tls 1.2 --group X25519 --connection full"
    " --direction up --size 200",
    "--link wifi,cable,lte --tls 1.3 --group X25519 --connection full --size 200KB,1MB",
]
QUIC = [
    f"--link {link} --protocol http3 --group X25519 --connection full,resumed"
    " --key-type ecdsa-p256,ml-dsa-44 --direction down,up --size 200,60KB"
    for link in ["lte", "dsl", "3g"]
]
ON_DEVICES = [
    f"--tls 1.2 --group X25519 --link {link} --protocol {protocol}"
    for link in ["nb-iot", "lte-m"]
    for protocol in ["http1", "mqtt", "coap"]
]
UPLOADS = [
    f"{flags} --direction up --size 200 --connection {kind}"
    for flags in ON_DEVICES
    for kind in ["full", "resumed", "kept-alive"]
]
FIRMWARE = "--direction down --size 400KB --timeout 1h"
DOWNLOADS = {
    "new": [
        f"{flags} {FIRMWARE} --connection {kind}"
        for flags in ON_DEVICES
        for kind in ["full", "resumed"]
    ],
    "kept alive": [
        f"{flags} {FIRMWARE} --connection kept-alive" for flags in ON_DEVICES if "coap" not in flags
    ],
}
PAYLOAD = ("bytes", ["sent_bytes", "received_bytes"], 0.01)
ROUND_TRIPS = ("round trips", ["round_trips"], 0.0)
TIME = ("time", ["total_s"], 0.05)
WIRE = [
    ("wire bytes each way", ["wire_sent_bytes", "wire_received_bytes"], 0.03),
    ("wire bytes together", ["wire_total_bytes"], 0.03),
]
Target = tuple[str, list[str], float]


@contextmanager
def this_machine(tlscost: Tlscost, library: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        device = Path(folder, "device.toml")
        common.output(tlscost.path, "profile", "--library", library, "-o", device)
        yield device


def pairs(measured: Json, predicted: Json) -> list[tuple[Json, Json]]:
    """The metrics of each case in both."""
    found = {json.dumps(case["settings"]): case["metrics"] for case in predicted["cases"]}
    return [(case["metrics"], found[json.dumps(case["settings"])]) for case in measured["cases"]]


def error(pair: tuple[Json, Json], metric: str) -> float:
    measured, predicted = (float(metrics[metric]["median"]) for metrics in pair)
    return abs(predicted - measured) / measured if measured else predicted


def is_in_range(pair: tuple[Json, Json], metric: str) -> bool:
    measured, predicted = pair
    return bool(predicted[metric]["low"] <= measured[metric]["median"] <= predicted[metric]["high"])


def within(name: str, errors: Sequence[float], limit: float) -> Figure:
    count = sum(value <= limit for value in errors)
    value = f"{count} of {len(errors)}, worst {max(errors):.1%}"
    return Figure(name, value, f"within {limit:.0%}", count == len(errors))


def speed(tlscost: Tlscost) -> Iterator[Figure]:
    with this_machine(tlscost, "openssl") as device:
        for name, flags in THOUSANDS.items():
            times = []
            for _ in range(5):
                began = time.perf_counter()
                command = ["predict", "--json", "--device", str(device), *flags.split()]
                text = common.output(tlscost.path, *command)
                times.append(time.perf_counter() - began)
            took, count = statistics.median(times), len(json.loads(text)["cases"])
            yield Figure(name, f"{took:.2f} s for {count:,}", "under 2 s", took < 2)


def compared(
    tlscost: Tlscost, library: str, grid: Sequence[str], blocks: int = 3
) -> list[tuple[Json, Json]]:
    with this_machine(tlscost, library) as device:

        def compare(flags: str) -> list[tuple[Json, Json]]:
            words = ["--library", library, *flags.split()]
            measured = tlscost.summary("run", "-n", str(blocks), "--warmup", "0", *words)
            return pairs(measured, tlscost.summary("predict", "--device", device, *words))

        # The runs mostly wait.
        with ThreadPoolExecutor(8) as pool:
            return [pair for some in pool.map(compare, grid) for pair in some]


def judged(title: str, found: Sequence[tuple[Json, Json]], *more: Target) -> Iterator[Figure]:
    for name, metrics, limit in [PAYLOAD, ROUND_TRIPS, TIME, *more]:
        errors = [max(error(pair, metric) for metric in metrics) for pair in found]
        yield within(f"{title}: {name}", errors, limit)
    for name, metric in [("time", "total_s"), ("wire bytes", "wire_total_bytes")]:
        count = sum(is_in_range(pair, metric) for pair in found)
        yield Figure(f"{title}: {name} inside the range", f"{count} of {len(found)}")


def links(tlscost: Tlscost) -> Iterator[Line]:
    for library in LIBRARIES:
        grid = [flags for flags in GRID if can_run(tlscost, library, flags)]
        yield from judged(library, compared(tlscost, library, grid))


def quic(tlscost: Tlscost) -> Iterator[Line]:
    yield from judged("QUIC", compared(tlscost, "rustls", QUIC))


def uploads(tlscost: Tlscost) -> Iterator[Line]:
    yield from judged("uploads", compared(tlscost, "mbedtls", UPLOADS), *WIRE)


def downloads(tlscost: Tlscost) -> Iterator[Line]:
    """One sample of each, since CoAP needs a quarter of an hour for it on NB-IoT."""
    patient = replace(tlscost, limit_s=3600)
    for title, grid in DOWNLOADS.items():
        yield from judged(title, compared(patient, "mbedtls", grid, blocks=1), *WIRE)


def can_run(tlscost: Tlscost, library: str, flags: str) -> bool:
    try:
        common.output(tlscost.path, "run", "--dry-run", "--library", library, *flags.split())
    except SystemExit:
        return False
    return True


def cpu(tlscost: Tlscost) -> Iterator[Figure]:
    for library in LIBRARIES:
        version = "1.2" if library == "mbedtls" else "1.3"
        flags = f"--library {library} --tls {version} --group {GROUPS} --key-type {KEYS}"
        words = f"{flags} --chain-depth 1,2,4 --connection full --size 200".split()
        with this_machine(tlscost, library) as device:
            measured, again = (tlscost.summary("run", "-n", "30", *words) for _ in range(2))
            predicted = tlscost.summary("predict", "--device", device, *words)
        found = [pair for pair in pairs(measured, predicted) if pair[0]["handshake_s"]]
        errors = [error(pair, "client_cpu_s") for pair in found]
        yield within(f"{library}: client CPU", errors, 0.15)
        yield Figure(f"{library}: its median error", f"{statistics.median(errors):.1%}")
        count = sum(is_in_range(pair, "client_cpu_s") for pair in found)
        value, is_met = f"{count} of {len(found)}", count >= 0.9 * len(found)
        yield Figure(f"{library}: inside the range", value, "nine in ten", is_met)
        # The quickest samples are those at the machine's full speed, which one factor stands for.
        ratios = [b["client_cpu_s"]["median"] / a["client_cpu_s"]["min"] for a, b in found]
        errors = [abs(ratio / statistics.median(ratios) - 1) for ratio in ratios]
        yield Figure(f"{library}: within 15% without drift", within("", errors, 0.15).value)
        # No prediction can be nearer to a run than the next run is.
        both = [pair for pair in pairs(measured, again) if pair[0]["handshake_s"]]
        apart = within("", [error(pair, "client_cpu_s") for pair in both], 0.15)
        yield Figure(f"{library}: a second run within 15%", apart.value)


if __name__ == "__main__":
    BENCHMARKS = [speed, links, quic, uploads, downloads, cpu]
    sys.exit(common.main(__doc__, {benchmark.__name__: benchmark for benchmark in BENCHMARKS}))
