"""Makes requests on sockets of its own: socket_client.py URL CA WAY.

WAY is `nagle` or `nodelay` for a request in two writes, or `resume` for two connections.
"""

import socket
import ssl
import sys
import urllib.parse

url, ca, way = sys.argv[1:]
parts = urllib.parse.urlsplit(url)
context = ssl.create_default_context(cafile=ca)
context.set_ecdh_curve("prime256v1")
session = None
for _ in range(2 if way == "resume" else 1):
    stream = socket.create_connection((parts.hostname, parts.port))
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, way != "nagle")
    if parts.scheme == "https":
        stream = context.wrap_socket(stream, server_hostname=parts.hostname, session=session)
    stream.sendall(f"GET {parts.path}?{parts.query} HTTP/1.1\r\n".encode())
    stream.sendall(b"Host: localhost\r\nConnection: close\r\n\r\n")
    while stream.recv(65536):
        pass
    session = getattr(stream, "session", None)
    stream.close()
