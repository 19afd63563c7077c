"""Lives through a schedule: lived.py PORT KIND EVERY_S CONNECTION_LIFETIME_S.

It fetches /file until a second full handshake comes, and prints the jobs, connections and keep-alive probes before
that one. The server alone decides when a ticket has expired. OPENSSL_CONF sets what the client offers.
"""

import socket
import ssl
import struct
import sys
import time

SEGMENTS_IN_OFFSET = 140  # tcpi_segs_in, in Linux's struct tcp_info

port, kind = int(sys.argv[1]), sys.argv[2]
every_s, lifetime_s = map(float, sys.argv[3:])

context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname = False
context.verify_mode = ssl.CERT_NONE
context.set_alpn_protocols(["http/1.1"])
# Python would pad its hello to 512 bytes, and put its own suites in place of those configured.
context.options &= ~ssl.OP_ALL
context.set_ciphers("ECDHE+AESGCM+AES128")


def connect(session):
    plain = socket.create_connection(("127.0.0.1", port), timeout=10)
    plain.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 1)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1)
    return context.wrap_socket(plain, session=session)


def fetch(stream):
    stream.sendall(f"GET /file HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUser-Agent: tlscost\r\nAccept: */*\r\n\r\n".encode())
    with stream.makefile("rb") as reply:
        head = list(iter(reply.readline, b"\r\n"))
        reply.read(next(int(line.split()[1]) for line in head if line.startswith(b"Content-Length")))


def close(stream):
    stream.setblocking(False)
    try:
        stream.unwrap()
    except OSError:
        pass  # The close_notify has left. nginx sends none back.
    stream.close()


def segments_in(stream):
    info = stream.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, SEGMENTS_IN_OFFSET + 4)
    return struct.unpack_from("I", info, SEGMENTS_IN_OFFSET)[0]


def sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


jobs = connections = probes = 0
held = session = None
start = time.monotonic()
while jobs < 6:
    sleep_until(start + jobs * every_s)
    stream = held or connect(session)
    if not held and jobs and not stream.session_reused:
        close(stream)
        break
    fetch(stream)
    jobs, connections = jobs + 1, connections + (not held)
    if kind == "resumed" and not session:
        session = stream.session
    held = None
    if kind == "kept-alive":
        # All that comes in on a silent connection is the answers to probes.
        before = segments_in(stream)
        sleep_until(start + min(jobs * every_s, lifetime_s))
        probes += segments_in(stream) - before
        held = stream if jobs * every_s < lifetime_s else None
    if not held:
        close(stream)
print(jobs, connections, probes)
