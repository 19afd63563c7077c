"""Lives through a schedule: lived.py PORT VERSION SUITE KIND EVERY_S CONNECTION_LIFETIME_S.

It fetches /file until a second full handshake comes, and prints the jobs, connections and
keep-alive probes before that one. The server alone decides when a ticket has expired.
OPENSSL_CONF sets the groups and TLS 1.3 suites.
"""

import contextlib
import socket
import ssl
import struct
import sys
import time

SEGMENTS_IN_OFFSET = 140  # tcpi_segs_in, in Linux's struct tcp_info

port, version, suite, kind = int(sys.argv[1]), *sys.argv[2:5]
every_s, lifetime_s = map(float, sys.argv[5:])

context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname = False
context.verify_mode = ssl.CERT_NONE
context.set_alpn_protocols(["http/1.1"])
# Python would pad its hello to 512 bytes.
context.options &= ~ssl.OP_ALL
context.minimum_version = context.maximum_version = ssl.TLSVersion[
    "TLSv" + version.replace(".", "_")
]
if version != "1.3":
    context.set_ciphers(suite)


def connect(session):
    plain = socket.create_connection(("127.0.0.1", port), timeout=10)
    plain.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 1)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1)
    return context.wrap_socket(plain, session=session)


def fetch(stream):
    fields = f"Host: 127.0.0.1:{port}\r\nUser-Agent: tlscost\r\nAccept: */*\r\n"
    stream.sendall(f"GET /file HTTP/1.1\r\n{fields}\r\n".encode())
    with stream.makefile("rb") as reply:
        head = list(iter(reply.readline, b"\r\n"))
        reply.read(
            next(int(line.split()[1]) for line in head if line.startswith(b"Content-Length"))
        )


def close(stream):
    stream.setblocking(False)
    # This sends the close_notify. nginx sends none back.
    with contextlib.suppress(OSError):
        stream.unwrap()
    stream.close()


def segments_in(stream):
    info = stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, SEGMENTS_IN_OFFSET + 4)
    return struct.unpack_from("I", info, SEGMENTS_IN_OFFSET)[0]


jobs = connections = probes = 0
held = session = None
while jobs < 6:
    stream = held or connect(session)
    if not held and jobs and not stream.session_reused:
        close(stream)
        break
    fetch(stream)
    if kind == "resumed" and not session:
        session = stream.session
    open_s = min(every_s, lifetime_s - jobs * every_s) if kind == "kept-alive" else 0
    jobs, connections = jobs + 1, connections + (not held)
    if open_s:
        # All that comes in on a silent connection is the answers to probes.
        before = segments_in(stream)
        time.sleep(open_s)
        probes += segments_in(stream) - before
    held = stream if open_s == every_s else None
    if not held:
        close(stream)
    time.sleep(every_s - open_s)
print(jobs, connections, probes)
