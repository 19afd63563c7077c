#!/usr/bin/env python3
"""HTTP/3: our client's CPU beside ngtcp2's, and its round trips by the clock."""

import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from common import Figure, Tlscost, background, free_port, main, output, program

SIZE = 100_000_000
ROUNDS = 5
RTT_S = 0.1


@contextmanager
def ngtcp2_server() -> Iterator[int]:
    """Serves SIZE bytes at `/page`, and gives its port."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        files = [str(folder / "server.key"), str(folder / "server.pem")]
        output(
            *[program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=server", "-days", "2"],
            *["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
            *["-keyout", files[0], "-out", files[1], "-addext", "subjectAltName=IP:127.0.0.1"],
        )
        with (folder / "page").open("wb") as page:
            page.truncate(SIZE)
        with background(program("gtlsserver"), "-q", "-d", name, "127.0.0.1", str(port), *files):
            for _ in range(500):
                if f" 0100007F:{port:04X} " in Path("/proc/net/udp").read_text():
                    break
                time.sleep(0.02)
            yield port


def cpu_s(run: Callable[[], object]) -> float:
    """Of the whole process, start-up included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(tlscost: Tlscost, server: str, port: int, path: str) -> Figure:
    """The two clients take turns. Neither checks the certificate or keeps the body."""
    url = f"https://127.0.0.1:{port}{path}"
    client = [program("gtlsclient"), "-q", "--exit-on-all-streams-close"]
    place = ["127.0.0.1", str(port), url]

    def ours() -> None:
        flags = ["--http3", "-k", "-n", "1", "--warmup", "0", "--cipher", "TLS_AES_128_GCM_SHA256"]
        case = tlscost.summary("run", *flags, url)["cases"][0]
        if case["metrics"]["response_body_bytes"]["mean"] != SIZE:
            raise SystemExit("our client did not get the whole body")

    with tempfile.TemporaryDirectory() as folder:
        output(*client, "--download", folder, *place)
        if [file.stat().st_size for file in Path(folder).iterdir()] != [SIZE]:
            raise SystemExit("ngtcp2's client did not get the whole body")
    pairs = [(cpu_s(ours), cpu_s(lambda: output(*client, *place))) for _ in range(ROUNDS)]
    ours_s, theirs_s = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = ours_s / theirs_s
    value = f"{ratio:.2f} ({ours_s * 1e3:.0f} ms / {theirs_s * 1e3:.0f} ms)"
    return Figure(f"CPU for 100 MB from {server}", value, "at most 1", ratio <= 1)


def download(tlscost: Tlscost) -> Iterator[Figure]:
    with ngtcp2_server() as port:
        yield compare(tlscost, "ngtcp2's server", port, "/page")
    port = free_port()
    with tlscost.serve("--http3-port", str(port), "--size", str(SIZE)):
        yield compare(tlscost, "the lab", port, "/get_response")


def round_trips(tlscost: Tlscost) -> Iterator[Figure]:
    flags = ["--http3", "--rtt", f"{RTT_S}s", "--size", "100", "-n", "5", "--warmup", "0"]
    for mode in ("packet", "stream"):
        for name, kind, trips in (
            ("full handshake", "--connection=full", 2),
            ("0-RTT", "--connection=0rtt", 1),
            ("10 KB chain", "--chain-size=10KB", 3),
        ):
            summary = tlscost.summary("run", *flags, "--link-mode", mode, kind)
            metrics = summary["cases"][1]["metrics"]
            total_s, counted = metrics["total_s"]["median"], metrics["round_trips"]["median"]
            value = f"{total_s * 1e3:.1f} ms, counted as {counted:.0f}"
            is_met = counted == trips and 0 < total_s / RTT_S - trips < 0.2
            yield Figure(f"{name} at 100 ms, {mode} mode", value, f"{trips} x 100 ms", is_met)


if __name__ == "__main__":
    sys.exit(main(__doc__, {"download": download, "round-trips": round_trips}))
