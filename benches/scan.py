#!/usr/bin/env python3
"""Times `tlscost scan` against sslscan, on servers old and new, and compares what they find."""

import statistics
import sys
import tempfile
import time
import xml.etree.ElementTree as ElementTree
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import common
from common import Figure, Tlscost

ROUNDS = 5
# sslscan is left with versions, suites, groups and the certificate, which `scan` finds too.
SSLSCAN_FLAGS = ["--no-heartbleed", "--no-renegotiation", "--no-compression", "--no-fallback"]
MODULES = "/usr/lib/apache2/modules"
OLD_SUITES = "ALL:COMPLEMENTOFALL:@SECLEVEL=0"

Offer = set[tuple[str, str]]


def sslscan(tlscost: Tlscost) -> Iterator[Figure]:
    servers = {
        "nginx, TLS 1.3": nginx("TLSv1.3", "HIGH"),
        "nginx, TLS 1.0 to 1.3": nginx("TLSv1 TLSv1.1 TLSv1.2 TLSv1.3", OLD_SUITES),
        "Apache, TLS 1.2 and 1.3": apache("+TLSv1.2 +TLSv1.3", "ECDHE+AESGCM"),
        "Apache, TLS 1.0": apache("+TLSv1", OLD_SUITES),
        "gnutls-serv, with RC4 and 3DES": gnutls("NORMAL:+3DES-CBC:+ARCFOUR-128"),
    }
    for name, server in servers.items():
        with server as port:
            yield compare(name, tlscost, f"127.0.0.1:{port}")


def compare(name: str, tlscost: Tlscost, host: str) -> Figure:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        summary = tlscost.summary("scan", host)
        middle = time.perf_counter()
        xml = common.output(common.program("sslscan"), "--xml=-", *SSLSCAN_FLAGS, host)
        ours.append(middle - start)
        theirs.append(time.perf_counter() - middle)
        found = {
            (version, cipher["id"])
            for version, offer in summary["versions"].items()
            for cipher in offer["ciphers"]
        }
        if difference := found ^ offer_in(xml):
            raise SystemExit(f"{name}: the two disagree on {sorted(difference)}")
    our_s, their_s = statistics.median(ours), statistics.median(theirs)
    value = f"{our_s * 1e3:.0f} ms, sslscan {their_s * 1e3:.0f} ms"
    return Figure(f"{name} ({len(found)})", value, "no slower", our_s <= their_s)


def offer_in(xml: str) -> Offer:
    ciphers = ElementTree.fromstring(xml).iter("cipher")
    return {(c.attrib["sslversion"].removeprefix("TLSv"), c.attrib["id"].lower()) for c in ciphers}


@contextmanager
def site() -> Iterator[tuple[Path, int]]:
    """A folder with an RSA-2048 key and its certificate, and a free port."""
    with tempfile.TemporaryDirectory() as name:
        common.output(
            common.program("openssl"),
            *["req", "-x509", "-nodes", "-subj", "/CN=localhost", "-newkey", "rsa:2048"],
            *["-keyout", f"{name}/server.key", "-out", f"{name}/server.pem"],
        )
        yield Path(name), common.free_port()


@contextmanager
def listening(port: int, *command: str | Path) -> Iterator[int]:
    # Apache signals its whole process group when it stops, and all three log each refusal.
    quietly = ["setsid", "sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh"]
    with common.background(*quietly, *command):
        common.wait_for_port(port)
        yield port


@contextmanager
def nginx(versions: str, suites: str) -> Iterator[int]:
    with site() as (folder, port):
        text = common.nginx_configuration(common.free_port(), port)
        text = text.replace("TLSv1.3;", f"{versions}; ssl_ciphers {suites};")
        (folder / "nginx.conf").write_text(text.replace("tickets off", "tickets on"))
        flags = ["-e", "stderr", "-p", str(folder), "-c", "nginx.conf"]
        with listening(port, common.program("nginx"), *flags):
            yield port


@contextmanager
def apache(versions: str, suites: str) -> Iterator[int]:
    with site() as (folder, port):
        (folder / "httpd.conf").write_text(f"""
            LoadModule mpm_event_module {MODULES}/mod_mpm_event.so
            LoadModule authz_core_module {MODULES}/mod_authz_core.so
            LoadModule ssl_module {MODULES}/mod_ssl.so
            User #65534
            Group #65534
            ServerName localhost
            DefaultRuntimeDir {folder}
            PidFile httpd.pid
            ErrorLog errors
            Listen 127.0.0.1:{port}
            SSLEngine on
            SSLCertificateFile server.pem
            SSLCertificateKeyFile server.key
            SSLProtocol -all {versions}
            SSLCipherSuite {suites}
        """)
        flags = ["-D", "FOREGROUND", "-d", str(folder), "-f", "httpd.conf"]
        with listening(port, common.program("apache2"), *flags):
            yield port


@contextmanager
def gnutls(priority: str) -> Iterator[int]:
    with site() as (folder, port):
        # gnutls-serv has no flag for its address, so a preloaded library keeps it on loopback.
        source, library = common.ROOT / "tests/e2e/peers/loopback.c", folder / "loopback.so"
        common.output(common.program("cc"), "-shared", "-fPIC", "-o", library, source, "-ldl")
        with listening(
            port,
            *["env", f"LD_PRELOAD={library}", "GNUTLS_SYSTEM_PRIORITY_FILE=/dev/null"],
            *[common.program("gnutls-serv"), "--http", "-a", "--port", str(port)],
            *["--priority", priority, "--x509certfile", f"{folder}/server.pem"],
            *["--x509keyfile", f"{folder}/server.key"],
        ):
            yield port


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"sslscan": sslscan}))
