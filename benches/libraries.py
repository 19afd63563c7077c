#!/usr/bin/env python3
"""Sets the four TLS libraries side by side, each at both ends of the same handshake.

Needs a C compiler and the system's wolfSSL. TLSCOST_MBEDTLS must name the install prefix of an
Mbed TLS that has TLS 1.3, unless the system's has it.
"""

import os
import sys
from collections.abc import Callable, Iterator

import common
from common import GROUP, SUITE, Json, Line, Row, Tlscost, heading, micros

PINNED = ["--tls", "1.3", "--group", GROUP, "--cipher", SUITE, "--key-type", "ecdsa-p256"]
DOWNLOAD_BYTES = 1 << 20


def size(count: float) -> str:
    return f"{count:,.0f} B"


HANDSHAKE_ROWS: list[tuple[str, str, Callable[[float], str]]] = [
    ("Client CPU", "client_cpu_s", micros),
    ("Server CPU", "server_cpu_s", micros),
    ("Client heap at its peak", "heap_peak_bytes", size),
    ("Client heap after the handshake", "heap_settled_bytes", size),
    ("Client's largest block", "heap_largest_allocation_bytes", size),
    ("Server heap at its peak", "server_heap_peak_bytes", size),
    ("Client stack at its peak", "stack_peak_bytes", size),
    ("Server stack at its peak", "server_stack_peak_bytes", size),
    ("Code", "code_bytes", size),
    ("Handshake bytes from the client", "handshake_sent_bytes", size),
    ("Handshake bytes from the server", "handshake_received_bytes", size),
]
DOWNLOAD_ROWS: list[tuple[str, str, Callable[[float], str]]] = [
    ("Client CPU for 1 MiB, kept alive", "client_cpu_s", micros),
    ("Server CPU for 1 MiB, kept alive", "server_cpu_s", micros),
]


def side_by_side(tlscost: Tlscost) -> Iterator[Line]:
    handshakes = measure(tlscost, "--protocol", "raw", "--size", "0", "--tickets", "0", "-n", "300")
    downloads = measure(
        tlscost, "--connection", "kept-alive", f"--size={DOWNLOAD_BYTES}", "-n", "30"
    )
    titles = [f"{case['name']} {case['library']['version'].split()[0]}" for case in handshakes]
    yield heading("TLS 1.3", *titles)
    for cases, rows in [(handshakes, HANDSHAKE_ROWS), (downloads, DOWNLOAD_ROWS)]:
        for name, metric, show in rows:
            values = [(case["metrics"].get(metric) or {}).get("median") for case in cases]
            yield Row(name, ["-" if value is None else show(value) for value in values])
    yield ""
    for title, case in zip(titles, handshakes, strict=True):
        yield f"- {title}: {case['library']['build']}"


def measure(tlscost: Tlscost, *flags: str) -> list[Json]:
    """One run, in which the libraries take turns."""
    prefix = os.environ.get("TLSCOST_MBEDTLS")
    mbedtls = f"mbedtls={prefix}" if prefix else "mbedtls"
    libraries = {"openssl": "openssl", "rustls": "rustls", "mbedtls": mbedtls, "wolfssl": "wolfssl"}
    cases = [f"--case={name}: library={it} server-library={it}" for name, it in libraries.items()]
    found = {
        case["name"]: case for case in tlscost.summary("run", *cases, *PINNED, *flags)["cases"]
    }
    if lacking := [name for name in libraries if name not in found]:
        raise SystemExit(f"{lacking[0]} cannot make this handshake: see `tlscost list libraries`")
    return [found[name] for name in libraries]


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"side-by-side": side_by_side}))
