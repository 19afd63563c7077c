#!/usr/bin/env python3
"""Measures `tlscost load` and the lab. Needs nginx, wrk, ab, h2load and pidstat."""

import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import common
from common import GROUP, SUITE, Figure, Server, Tlscost

ROUNDS = 9
CONNECTIONS = "8"
PINNED = ["--tls", "1.3", "--group", GROUP, "--cipher", SUITE, "--threads", "1"]


@dataclass(frozen=True)
class Work:
    name: str
    page_bytes: int
    keeps_alive: bool
    target: float
    about_a_second: int


WORKS = [
    Work("Full handshake, 1 KiB", 1024, False, 0.75, 1000),
    Work("Kept-alive 1 KiB", 1024, True, 0.85, 30_000),
    Work("1 MiB download", 1 << 20, True, 0.90, 1000),
]

# Each runs for about a second, and gives the operations that succeeded.
Client = Callable[[Work, Server], int]


def client_cpu(tlscost: Tlscost) -> Iterator[Figure]:
    """The CPU of each whole process, start-up included. The peers verify no certificate."""
    for work in WORKS:
        clients = {"tlscost": own(tlscost, verifies=False), "wrk": wrk, "ab": ab, "h2load": h2load}
        if not work.keeps_alive:
            clients["tlscost, verifying"] = own(tlscost, verifies=True)
        with common.nginx(work.page_bytes) as server:
            rounds = [
                {name: cpu_each(client, work, server) for name, client in clients.items()}
                for _ in range(ROUNDS)
            ]
        medians = {name: median(each[name] for each in rounds) for name in clients}
        for name, seconds in medians.items():
            yield Figure(f"{work.name}: {name}", f"{seconds * 1e6:,.1f} µs")
        ratio = medians["tlscost"] / min(medians[name] for name in ("wrk", "ab", "h2load"))
        target = f"at most {work.target:.2f}"
        yield Figure(f"{work.name}: ratio", f"{ratio:.2f}", target, ratio <= work.target)


def cpu_each(client: Client, work: Work, server: Server) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    operations = client(work, server)
    return (spent() - before) / operations


def own(tlscost: Tlscost, verifies: bool) -> Client:
    def run(work: Work, server: Server) -> int:
        trust = ["--cacert", str(server.ca)] if verifies else ["-k"]
        summary = tlscost.summary("load", server.https("/page"), *trust, *flags(work, "1s"))
        return int(summary["cases"][0]["samples"]["ok"])

    return run


def flags(work: Work, duration: str) -> list[str]:
    connection = "kept-alive" if work.keeps_alive else "full"
    return [*PINNED, "-c", CONNECTIONS, "--connection", connection, "--duration", duration]


def wrk(work: Work, server: Server) -> int:
    closing = [] if work.keeps_alive else ["-H", "Connection: close"]
    command = [common.program("wrk"), "-t1", "-c", CONNECTIONS, "-d1s", *closing]
    return count(r"(\d+) requests in", common.output(*command, server.https("/page")))


def ab(work: Work, server: Server) -> int:
    keeping = ["-k"] if work.keeps_alive else []
    command = [common.program("ab"), "-q", "-c", CONNECTIONS, *keeping]
    # The count is only a ceiling, and must follow the time limit.
    command += ["-t", "1", "-n", "300000"]
    return count(r"Complete requests: +(\d+)", common.output(*command, server.https("/page")))


def h2load(work: Work, server: Server) -> int:
    closing = [] if work.keeps_alive else ["-H", "Connection: close"]
    command = [common.program("h2load"), "--h1", "-t1", "-c", CONNECTIONS, *closing]
    # With a time limit, h2load may never end once the server closes a connection.
    command += ["-n", str(work.about_a_second)]
    command += [f"--groups={GROUP}", f"--tls13-ciphers={SUITE}"]
    return count(r"(\d+) succeeded", common.output(*command, server.https("/page")))


def count(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if found is None or int(found[1]) == 0:
        raise SystemExit(f"no operation succeeded:\n{text}")
    return int(found[1])


def server_cpu(tlscost: Tlscost) -> Iterator[Figure]:
    """One client loads each in turn. Neither server issues tickets."""
    for work in WORKS:
        with common.nginx(work.page_bytes) as nginx, tlscost.serve("--connection", "full") as lab:
            paths = [(lab, f"/get_response?size={work.page_bytes}"), (nginx, "/page")]
            rounds = [[watched(tlscost, work, *each) for each in paths] for _ in range(ROUNDS)]
        ours, theirs = (median(column) for column in zip(*rounds, strict=True))
        value = f"{ours * 1e6:,.1f} µs, nginx {theirs * 1e6:,.1f} µs"
        yield Figure(f"{work.name}: lab server", value, "at most nginx", ours <= theirs)


def watched(tlscost: Tlscost, work: Work, server: Server, path: str) -> float:
    watch = ["-k", "--watch", str(server.pid), "-n", "1"]
    summary = tlscost.summary("load", server.https(path), *watch, *flags(work, "0.25s"))
    return float(summary["cases"][0]["metrics"]["server_cpu_s"]["mean"])


def open_connections(tlscost: Tlscost) -> Iterator[Figure]:
    """The kernel's count of the server's sockets, at its highest."""
    with tlscost.serve() as lab:
        command = [str(tlscost.path), "load", lab.https("/get_response?size=1024"), "-k", "-q"]
        command += ["-c", "10000", "--connection", "kept-alive", "--duration", "2s"]
        most = 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as client:
            while client.poll() is None:
                most = max(most, established(lab.https_port))
                time.sleep(0.5)
        memory = common.peak_rss_bytes(lab.pid)
    is_met = most >= 10_000 and client.returncode == 0
    yield Figure("Open TLS connections", f"{most:,}", "at least 10,000", is_met)
    yield Figure("Lab memory with them", f"{memory / 1e6:,.0f} MB")


def established(port: int) -> int:
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    return len({row[2] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "01"})


def counters(tlscost: Tlscost) -> Iterator[Figure]:
    """pidstat watches a longer span, so the two are compared in CPU seconds."""
    span_s = 6
    with common.nginx(1024) as server:
        pidstat = [common.program("pidstat"), "-h", "-u", "-r", "-p", str(server.pid)]
        with common.background(*pidstat, str(span_s), "1") as oracle:
            time.sleep(0.3)
            watch = ["-k", "--watch", str(server.pid), *flags(WORKS[0], "4s")]
            summary = tlscost.summary("load", server.https("/page"), *watch)
            *_, names, values = oracle.communicate()[0].strip().splitlines()
    theirs = dict(zip(names.split()[1:], values.split(), strict=True))
    metrics = summary["cases"][0]["metrics"]
    loaded_s = summary["cases"][0]["samples"]["ok"] / metrics["requests_per_s"]["mean"]
    cores = span_s / loaded_s / 100
    for name, expected in [
        ("server_cores", float(theirs["%CPU"]) * cores),
        ("server_user_cores", float(theirs["%usr"]) * cores),
        ("server_system_cores", float(theirs["%system"]) * cores),
        ("server_memory_bytes", float(theirs["RSS"]) * 1024),
    ]:
        error = metrics[name]["mean"] / expected - 1
        yield Figure(f"{name} against pidstat", f"{error:+.1%}", "within 10%", abs(error) <= 0.1)


if __name__ == "__main__":
    benchmarks = {
        "client": client_cpu,
        "server": server_cpu,
        "connections": open_connections,
        "counters": counters,
    }
    sys.exit(common.main(__doc__, benchmarks))
