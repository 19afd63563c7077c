#!/usr/bin/env python3
"""Measures `tlscost run` against its targets. Needs nginx, curl, openssl and GNU time."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import common
from common import GROUP, SUITE, Figure, Json, Server, Tlscost

PAGE_BYTES = 10_240
ROUNDS = 5


def sample_rate(tlscost: Tlscost) -> Iterator[Figure]:
    """Each side is timed as a whole command, in rounds that take turns, so drift hits both."""
    with common.nginx(PAGE_BYTES) as server:
        rounds = [(own_rate(tlscost, server), curl_rate(server)) for _ in range(ROUNDS)]
    ratio = median(ours / curls for ours, curls in rounds)
    yield Figure("Samples a second, tlscost", f"{median(ours for ours, _ in rounds):,.0f}")
    yield Figure("Samples a second, curl loop", f"{median(curls for _, curls in rounds):,.0f}")
    yield Figure("Samples a second, ratio", f"{ratio:.1f}x", "at least 8x", ratio >= 8)


def own_rate(tlscost: Tlscost, server: Server, samples: int = 1000) -> float:
    flags = ["--tls", "1.3", "--group", GROUP, "--cipher", SUITE, "-n", str(samples)]
    began = time.perf_counter()
    summary = tlscost.summary("run", server.https("/page"), "--cacert", server.ca, *flags)
    return int(summary["cases"][0]["samples"]["ok"]) / (time.perf_counter() - began)


def curl_rate(server: Server, samples: int = 100) -> float:
    curl = [
        *[common.program("curl"), "--disable", "--silent", "--fail", "--output", "/dev/null"],
        *["--http1.1", "--tlsv1.3", "--curves", GROUP, "--tls13-ciphers", SUITE],
        *["--cacert", str(server.ca), server.https("/page")],
        *["-w", r"%{time_connect} %{time_appconnect} %{time_total}\n"],
    ]
    loop = f'for ((i = 0; i < {samples}; i++)); do "$@" || exit; done'
    began = time.perf_counter()
    lines = common.output("bash", "-c", loop, "loop", *curl).splitlines()
    return len(lines) / (time.perf_counter() - began)


def recording(tlscost: Tlscost) -> Iterator[Figure]:
    flags = ["--tls", "1.3", "--recorder", "off,on", "--baseline", "recorder=off", "-n", "3000"]
    cases = tlscost.summary("run", *flags)["cases"]
    case = next(case for case in cases if case["settings"].get("recorder") == "on")
    baseline = cases[case["baseline"]]
    if baseline["settings"].get("recorder") != "off":
        raise SystemExit(f"the baseline is {baseline['name']}, not the case without a recorder")
    for name, metric in [("handshake time", "handshake_s"), ("client CPU", "client_cpu_s")]:
        cost = case["cost"][metric]
        without = baseline["metrics"][metric][cost["estimator"]]
        added, low, high = (cost[key] / without for key in ("difference", "low", "high"))
        value = f"{added:+.1%} ({low:+.1%} to {high:+.1%})"
        yield Figure(f"Recording adds to {name}", value, "at most 3%", added <= 0.03)


def memory(tlscost: Tlscost) -> Iterator[Figure]:
    size = 200_000_000
    for direction, body in [("down", "response_body_bytes"), ("up", "request_body_bytes")]:
        flags = ["--tls", "1.3", "--size", str(size), "--direction", direction, "-n", "1"]
        with tlscost.serve() as lab, tempfile.NamedTemporaryFile() as report:
            # A child's peak includes its parent's at the fork, and GNU time is a small parent.
            wrapper = [common.program("time"), "--format=%M", f"--output={report.name}"]
            summary = tlscost.summary("run", *lab.flags(), *flags, wrapper=wrapper)
            client = int(Path(report.name).read_text()) * 1024
            server = common.peak_rss_bytes(lab.pid)
        if any(case["metrics"][body]["min"] != size for case in summary["cases"]):
            raise SystemExit(f"the {direction}load was not {size} bytes")
        for side, peak in [("client", client), ("server", server)]:
            name = f"Peak RSS, 200 MB {direction}load, {side}"
            yield Figure(name, f"{peak / 1e6:.1f} MB", "under 30 MB", peak < 30e6)


def false_alarms(tlscost: Tlscost) -> Iterator[Figure]:
    with common.nginx(PAGE_BYTES) as server:
        url = server.https("/page")
        costs = [total_cost(tlscost, server.ca, url, url, blocks=50) for _ in range(100)]
    alarms = sum(cost["resolved"] for cost in costs)
    name = "Identical targets called different"
    yield Figure(name, f"{alarms} of 100 runs", "at most 12", alarms <= 12)


def known_delay(tlscost: Tlscost) -> Iterator[Figure]:
    path = f"/get_response?size={PAGE_BYTES}"
    with (
        tlscost.serve() as prompt,
        tlscost.serve("--server-delay", "2ms") as delayed,
        tempfile.TemporaryDirectory() as folder,
    ):
        ca = Path(folder, "both.pem")
        ca.write_text(prompt.ca.read_text() + delayed.ca.read_text())
        cost = total_cost(tlscost, ca, prompt.https(path), delayed.https(path), blocks=200)
    found, low, high = (cost[key] * 1e3 for key in ("difference", "low", "high"))
    value = f"{found:.2f} ms ({low:.2f} to {high:.2f})"
    met = cost["resolved"] and abs(found - 2) <= 0.5
    yield Figure("A 2 ms delay is found as", value, "within 0.5 ms", met)


def total_cost(tlscost: Tlscost, ca: Path, baseline: str, url: str, blocks: int) -> Json:
    summary = tlscost.summary("run", baseline, url, "--cacert", ca, "-n", str(blocks))
    cost: Json = summary["cases"][1]["cost"]["total_s"]
    return cost


def default_run(tlscost: Tlscost) -> Iterator[Figure]:
    def duration_s() -> float:
        began = time.perf_counter()
        common.output(tlscost.path, "run")
        return time.perf_counter() - began

    slowest = max(duration_s() for _ in range(3))
    yield Figure("The default run, slowest of 3", f"{slowest:.1f} s", "within 5 s", slowest <= 5)


BENCHMARKS = {
    "rate": sample_rate,
    "recording": recording,
    "memory": memory,
    "identical": false_alarms,
    "delay": known_delay,
    "default": default_run,
}

if __name__ == "__main__":
    sys.exit(common.main(__doc__, BENCHMARKS))
