#!/usr/bin/env python3
"""The speed and memory of `tlscost capture`, against tshark, on generated captures."""

import contextlib
import ssl
import struct
import subprocess
import sys
import tempfile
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


def large_file(tlscost: Tlscost) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        whole, part = folder / "whole.pcap", folder / "part.pcap"
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bench.example"]
        files = ("-keyout", folder / "key.pem", "-out", folder / "cert.pem")
        common.output(common.program("openssl"), *request, *files)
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


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"large": large_file}))
