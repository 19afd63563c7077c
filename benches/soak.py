#!/usr/bin/env python3
"""`serve` and `load` for 15 minutes, with connections cut at random: do they stay flat?"""

import asyncio
import contextlib
import json
import os
import random
import signal
import socket
import statistics
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import common
from common import Figure, Json, Lab, Tlscost

DURATION_S = int(os.environ.get("SOAK_SECONDS", "900"))
RATE = 100
SIZE = 10_000
CUT_SHARE = 0.15
READINGS = 900
MOST_GROWTH_BYTES = 1 << 20
MOST_MORE_DESCRIPTORS = 2
RESET_ON_CLOSE = struct.pack("ii", 1, 0)
# Longer than the time-out of either end, so that they have to give up by themselves.
STALL_S = 3


@dataclass(frozen=True)
class Usage:
    memory_bytes: int
    descriptors: int

    @staticmethod
    def of(pid: int) -> "Usage":
        memory = common.proc_field(Path(f"/proc/{pid}/status"), "RssAnon")
        if memory is None:
            raise SystemExit(f"process {pid} has ended")
        return Usage(int(memory.split()[0]) * 1024, len(os.listdir(f"/proc/{pid}/fd")))


class Saboteur:
    """A relay that ends some connections at a random byte: by a close, a reset or a silence."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self.connections = 0
        self.cuts = 0
        # asyncio holds only weak references to tasks and readers.
        self.open: set[object] = set()

    async def listen(self, upstream: int) -> int:
        async def attend(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self.connections += 1
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", upstream)
            ends = (writer, far_writer)
            both = asyncio.gather(
                self.carry(reader, far_writer, ends), self.carry(far_reader, writer, ends)
            )
            self.open.add(both)
            await both
            self.open.remove(both)
            for end in ends:
                end.close()

        server = await asyncio.start_server(attend, "127.0.0.1", 0)
        return int(server.sockets[0].getsockname()[1])

    async def carry(
        self,
        source: asyncio.StreamReader,
        sink: asyncio.StreamWriter,
        ends: tuple[asyncio.StreamWriter, ...],
    ) -> None:
        # Even on a log scale, so that hellos and heads are cut as often as bodies.
        is_doomed = self.random.random() < CUT_SHARE
        left = int((2 * SIZE) ** self.random.random()) if is_doomed else 100 * SIZE
        with contextlib.suppress(OSError):
            while (part := await source.read(left)) and not sink.is_closing():
                sink.write(part)
                left -= len(part)
                if left == 0:
                    return await self.cut(ends)
        with contextlib.suppress(OSError):
            sink.write_eof()

    async def cut(self, ends: tuple[asyncio.StreamWriter, ...]) -> None:
        self.cuts += 1
        [manner] = self.random.choices(["close", "reset", "stall"], [10, 10, 1])
        if manner == "stall":
            await asyncio.sleep(STALL_S)
        for end in ends:
            if manner == "reset" and not end.is_closing():
                option = (socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
                end.get_extra_info("socket").setsockopt(*option)
            end.close()


async def drive(
    tlscost: Tlscost, lab: Lab, saboteur: Saboteur
) -> tuple[Json, dict[str, list[Usage]]]:
    urls = [
        f"{scheme}://127.0.0.1:{await saboteur.listen(port)}/get_response?size={SIZE}"
        for scheme, port in (("http", lab.http_port), ("https", lab.https_port))
    ]
    flags = f"--connection full,resumed,kept-alive --rate {RATE} --timeout 1s --json -q"
    load = await asyncio.create_subprocess_exec(
        tlscost.path,
        *["load", *urls, f"--cacert={lab.ca}", f"--duration={2 * DURATION_S}s"],
        *flags.split(),
        stdout=asyncio.subprocess.PIPE,
    )
    usage: dict[str, list[Usage]] = {"serve": [], "load": []}
    try:
        for _ in range(READINGS):
            await asyncio.sleep(DURATION_S / READINGS)
            usage["serve"].append(Usage.of(lab.pid))
            usage["load"].append(Usage.of(load.pid))
        load.send_signal(signal.SIGINT)
        summary, _ = await load.communicate()
    finally:
        if load.returncode is None:
            load.kill()
    await asyncio.sleep(STALL_S + 1)
    return json.loads(summary), usage


def soak(tlscost: Tlscost) -> Iterator[Figure]:
    saboteur = Saboteur()
    with tlscost.serve("--timeout", "2s") as lab:
        before = Usage.of(lab.pid).descriptors
        summary, usage = asyncio.run(drive(tlscost, lab, saboteur))
        after = Usage.of(lab.pid).descriptors
    ok, failed = (sum(c["samples"][key] for c in summary["cases"]) for key in ("ok", "failed"))
    yield Figure("connections; cut", f"{saboteur.connections}; {saboteur.cuts}")
    yield Figure("requests ok; failed", f"{ok}; {failed}", "some of each", ok > 0 and failed > 0)
    for name, readings in usage.items():
        yield from growth(name, readings)
    yield Figure("serve: descriptors at rest", f"{before} to {after}", "the same", before == after)


def growth(name: str, readings: list[Usage]) -> Iterator[Figure]:
    """From the second fifth of the run to the last. In the first, caches fill."""
    fifth = len(readings) // 5
    parts = (readings[fifth : 2 * fifth], readings[-fifth:])
    early, late = (statistics.median(each.memory_bytes for each in part) for part in parts)
    value = f"{early / 1e6:.2f} to {late / 1e6:.2f} MB"
    yield Figure(f"{name}: memory", value, "under 1 MiB more", late - early < MOST_GROWTH_BYTES)
    # The count swings with the case under way and with the stalls. A leak would lift its floor.
    counts = [[each.descriptors for each in part] for part in parts]
    value = " to ".join(f"{min(part)}-{max(part)}" for part in counts)
    is_flat = min(counts[1]) <= min(counts[0]) + MOST_MORE_DESCRIPTORS
    yield Figure(f"{name}: descriptors, least-most", value, "least: 2 more", is_flat)


if __name__ == "__main__":
    sys.exit(common.main(__doc__, {"soak": soak}))
