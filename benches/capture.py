#!/usr/bin/env python3
"""The speed and memory of `tlscost capture`, against tshark, on generated captures."""

import contextlib
import os
import select
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import common
from common import Figure, Tlscost

FILE_BYTES = 10**9
# tshark is timed on the file's start. It slows down as it goes, so this favours it.
TSHARK_SHARE = 0.1
REPLY_BYTES = [2_000, 10_000, 30_000, 100_000]
SEGMENT_BYTES = 1448
OPEN_AT_ONCE = 100
FIN, SYN, ACK = 1, 2, 16
FIELDS = [
    "frame.len",
    "frame.time_epoch",
    "ip.src",
    "ip.dst",
    "tcp.stream",
    "tcp.srcport",
    "tcp.dstport",
    "tcp.seq",
    "tcp.len",
    "tcp.flags",
    "tls.record.content_type",
    "tls.record.length",
    "tls.handshake.type",
    "tls.handshake.length",
    "tls.handshake.ciphersuite",
    "tls.handshake.extensions_server_name",
    "tls.handshake.extensions.supported_version",
    "tls.handshake.extensions_key_share_group",
]

QUIC_REPLY_BYTES = [2_000, 30_000, 300_000, 3_000_000]
QUIC_FIELDS = [
    *(field for field in FIELDS if not field.startswith(("tcp.", "tls.record."))),
    "udp.srcport",
    "udp.dstport",
    "udp.length",
    "quic.connection.number",
    "quic.version",
    "quic.long.packet_type",
]

# Whether the client sent it, and the bytes.
Flight = tuple[bool, bytes]


def conversation(folder: Path, reply_bytes: int) -> list[Flight]:
    """A real TLS 1.3 handshake, request and reply, made in memory."""
    contexts = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    contexts[0].check_hostname, contexts[0].verify_mode = False, ssl.CERT_NONE
    contexts[1].load_cert_chain(folder / "cert.pem", folder / "key.pem")
    to_client, from_client, to_server, from_server = (ssl.MemoryBIO() for _ in range(4))
    client = contexts[0].wrap_bio(to_client, from_client, server_hostname="bench.example")
    server = contexts[1].wrap_bio(to_server, from_server, server_side=True)
    flights: list[Flight] = []

    def carry() -> None:
        for source, target in ((from_client, to_server), (from_server, to_client)):
            if source.pending:
                flights.append((source is from_client, source.read()))
                target.write(flights[-1][1])

    for end in (client, server, client, server):
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
        carry()
    client.write(b"GET / HTTP/1.1\r\nHost: bench.example\r\n\r\n")
    server.write(bytes(reply_bytes))
    carry()
    return flights


def segments(flights: list[Flight]) -> list[tuple[bool, bytes]]:
    """Each packet's sender, and its TCP header after the ports with its payload."""
    packets: list[tuple[bool, bytes]] = []
    numbers = {True: 1000, False: 5000}

    def send(is_client: bool, flags: int, payload: bytes = b"") -> None:
        ours, theirs = numbers[is_client], numbers[not is_client]
        header = struct.pack(">IIBBHI", ours, theirs, 0x50, flags, 65535, 0)
        packets.append((is_client, header + payload))
        numbers[is_client] += len(payload) + bool(flags & (SYN | FIN))

    for is_client, flags in ((True, SYN), (False, SYN | ACK), (True, ACK)):
        send(is_client, flags)
    for is_client, data in flights:
        for index, start in enumerate(range(0, len(data), SEGMENT_BYTES)):
            send(is_client, ACK, data[start : start + SEGMENT_BYTES])
            if index % 2:
                send(not is_client, ACK)
    for is_client, flags in ((True, FIN | ACK), (False, FIN | ACK), (True, ACK)):
        send(is_client, flags)
    return packets


def generate(path: Path, size: float, kinds: list[list[tuple[bool, bytes]]]) -> int:
    """Writes connections in overlapping batches, and returns their number."""
    count = micros = 0
    with path.open("wb") as file:
        file.write(struct.pack("<IHHQII", 0xA1B2C3D4, 2, 4, 0, 65535, 1))
        while file.tell() < size:
            packets = kinds[count // OPEN_AT_ONCE % len(kinds)]
            ups, downs = [], []
            for number in range(count, count + OPEN_AT_ONCE):
                ends = 0x0A000002 + number // 50_000, 0x0A000001, 10_000 + number % 50_000, 443
                ups.append(struct.pack(">IIHH", *ends))
                downs.append(struct.pack(">IIHH", ends[1], ends[0], ends[3], ends[2]))
            for is_client, rest in packets:
                start = struct.pack(">12xHBxH4xBB2x", 0x0800, 0x45, 24 + len(rest), 64, 6)
                length = 38 + len(rest)
                for addresses in ups if is_client else downs:
                    micros += 10
                    head = struct.pack("<IIII", *divmod(micros, 10**6), length, length)
                    file.write(b"".join((head, start, addresses, rest)))
            count += OPEN_AT_ONCE
    return count


def measure(*command: str | Path) -> tuple[float, float, float]:
    """Wall time, CPU time and peak megabytes."""
    with tempfile.NamedTemporaryFile("r") as log:
        # A child's peak includes its parent's at the fork, and GNU time is a small parent.
        timer = [common.program("time"), "-f", "%e %U %S %M", "-o", log.name]
        subprocess.run(
            [*timer, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
        )
        wall_s, user_s, system_s, peak_kib = map(float, log.read().split())
    return wall_s, user_s + system_s, peak_kib * 1024e-6


def certify(folder: Path) -> None:
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bench.example"]
    files = ("-keyout", folder / "key.pem", "-out", folder / "cert.pem")
    common.output(common.program("openssl"), *request, *files)


def large_file(tlscost: Tlscost) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        whole, part = folder / "whole.pcap", folder / "part.pcap"
        certify(folder)
        kinds = [segments(conversation(folder, size)) for size in REPLY_BYTES]
        count = generate(whole, FILE_BYTES, kinds)
        part_count = generate(part, FILE_BYTES * TSHARK_SHARE, kinds)
        scale = whole.stat().st_size / part.stat().st_size

        wall_s, cpu_s, peak_mb = measure(tlscost.path, "capture", whole, "--json")
        part_mb = measure(tlscost.path, "capture", part, "--json")[2]
        fields = [word for field in FIELDS for word in ("-e", field)]
        theirs = measure(common.program("tshark"), "-n", "-r", part, "-T", "fields", *fields)
        if tlscost.summary("capture", part)["totals"]["full_handshakes"] != part_count:
            raise SystemExit("not every handshake was found")

    yield Figure(f"1 GB, {count:,} connections", f"{wall_s:.1f} s, {cpu_s:.1f} s of CPU")
    yield Figure("tshark on a tenth", "{:.1f} s, {:.1f} s of CPU, {:.0f} MB".format(*theirs))
    for clock, ratio in (("wall", theirs[0] * scale / wall_s), ("CPU", theirs[1] * scale / cpu_s)):
        yield Figure(f"Speed over tshark's, {clock} time", f"{ratio:.0f}x", "10x", ratio >= 10)
    yield Figure("Peak memory", f"{peak_mb:.0f} MB", "under 100 MB", peak_mb < 100)
    yield Figure("Peak memory on a tenth", f"{part_mb:.0f} MB")


def fetch_over_quic(folder: Path, server_port: int, size: int) -> list[Flight]:
    """The datagrams of one HTTP/3 request by ngtcp2's client, as a relay sees them."""
    datagrams: list[Flight] = []
    with socket.socket(type=socket.SOCK_DGRAM) as relay:
        relay.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        relay.bind(("127.0.0.1", 0))
        server = client = ("127.0.0.1", server_port)
        command = [common.program("gtlsclient"), "-q", "--exit-on-all-streams-close"]
        command += ["127.0.0.1", str(relay.getsockname()[1]), f"https://bench.example/{size}"]
        environment = {**os.environ, "SSLKEYLOGFILE": str(folder / "keys.log")}
        deadline = time.monotonic() + common.TIME_LIMIT_S
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
            while time.monotonic() < deadline:
                has_ended = process.poll() is not None
                if select.select([relay], [], [], 0.01)[0]:
                    payload, sender = relay.recvfrom(65535)
                    client = client if sender == server else sender
                    datagrams.append((sender != server, payload))
                    relay.sendto(payload, client if sender == server else server)
                elif has_ended:
                    return datagrams
            process.kill()
    raise SystemExit("gtlsclient did not end")


def record_quic(folder: Path) -> list[list[Flight]]:
    """Real connections, each with its own IDs and keys, up to tshark's share of the file."""
    for size in QUIC_REPLY_BYTES:
        (folder / str(size)).write_bytes(bytes(size))
    with socket.socket(type=socket.SOCK_DGRAM) as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    flags = ["-q", "-d", str(folder), "127.0.0.1", str(port)]
    files = [folder / "key.pem", folder / "cert.pem"]
    connections: list[list[Flight]] = []
    total = 0
    # It reports every close on standard error.
    quiet = ["sh", "-c", 'exec "$0" "$@" 2>/dev/null']
    with common.background(*quiet, common.program("gtlsserver"), *flags, *files):
        while total < FILE_BYTES * TSHARK_SHARE:
            for size in QUIC_REPLY_BYTES:
                connections.append(fetch_over_quic(folder, port, size))
                total += sum(len(payload) for _, payload in connections[-1])
    return connections


def write_quic(path: Path, least_bytes: float, connections: list[list[Flight]]) -> int:
    """Writes them interleaved, again and again from new addresses. Returns how many it wrote."""
    count = micros = 0
    steps = range(max(map(len, connections)))
    with path.open("wb") as file:
        file.write(struct.pack("<IHHQII", 0xA1B2C3D4, 2, 4, 0, 65535, 1))
        while file.tell() < least_bytes:
            for step in steps:
                for number, datagrams in enumerate(connections, count):
                    if step >= len(datagrams):
                        continue
                    is_client, payload = datagrams[step]
                    client, port = 0x0A000002 + number // 50_000, 10_000 + number % 50_000
                    up, down = (client, 0x0A000001, port, 443), (0x0A000001, client, 443, port)
                    ip = struct.pack(">12xHBxH4xBB2x", 0x0800, 0x45, 28 + len(payload), 64, 17)
                    udp = struct.pack(">IIHHH2x", *(up if is_client else down), 8 + len(payload))
                    micros += 10
                    length = 42 + len(payload)
                    head = struct.pack("<IIII", *divmod(micros, 10**6), length, length)
                    file.write(b"".join((head, ip, udp, payload)))
            count += len(connections)
    return count


def quic_file(tlscost: Tlscost) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        whole, part, keys = folder / "whole.pcap", folder / "part.pcap", folder / "keys.log"
        certify(folder)
        connections = record_quic(folder)
        write_quic(part, FILE_BYTES * TSHARK_SHARE, connections)
        count = write_quic(whole, FILE_BYTES, connections)
        scale = whole.stat().st_size / part.stat().st_size
        totals = tlscost.summary("capture", part, "--keylog", keys)["totals"]
        bodies = sum(QUIC_REPLY_BYTES) * len(connections) // len(QUIC_REPLY_BYTES)
        if totals["http_body_bytes"]["server"] != bodies:
            raise SystemExit("not every reply was found")
        yield Figure("QUIC", f"{whole.stat().st_size / 1e9:.2f} GB, {count:,} connections")

        tshark: list[str | Path] = [common.program("tshark"), "-n", "-r", part, "-T", "fields"]
        tshark += [word for field in QUIC_FIELDS for word in ("-e", field)]
        modes: list[tuple[str, list[str], list[str]]] = [
            ("Without keys", [], []),
            ("With keys", ["--keylog", str(keys)], ["-o", f"tls.keylog_file:{keys}"]),
        ]
        for mode, our_flags, their_flags in modes:
            ours = measure(tlscost.path, "capture", whole, "--json", *our_flags)
            theirs = measure(*tshark, *their_flags)
            yield Figure(mode, "{:.1f} s, {:.1f} s of CPU".format(*ours))
            yield Figure(
                "  tshark on a tenth", "{:.1f} s, {:.1f} s of CPU, {:.0f} MB".format(*theirs)
            )
            ratio = theirs[1] * scale / ours[1]
            yield Figure("  Speed over tshark's, CPU time", f"{ratio:.0f}x", "10x", ratio >= 10)
            yield Figure("  Peak memory", f"{ours[2]:.0f} MB", "under 100 MB", ours[2] < 100)

        # Short connections take the most memory, since without keys none is seen to close.
        count = write_quic(whole, FILE_BYTES, connections[:: len(QUIC_REPLY_BYTES)])
        for mode, our_flags, _ in modes:
            _, cpu_s, peak_mb = measure(tlscost.path, "capture", whole, "--json", *our_flags)
            found = f"{peak_mb:.0f} MB, {cpu_s:.1f} s of CPU"
            yield Figure(
                f"{count:,} short ones, {mode.lower()}", found, "under 100 MB", peak_mb < 100
            )


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"large": large_file, "quic": quic_file}))
