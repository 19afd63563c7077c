"""A server with processes of its own. It prints its port, then the CPU seconds of each child.

`forking.py HOW` forks for each connection, and the child burns 20 ms for a request. HOW says what
becomes of the child: `wait`, `ignore` (SIGCHLD), `nocldwait` or `orphan`.
`forking.py share` fills 50 MB, and then forks 8 workers.
"""

import ctypes
import os
import signal
import socket
import sys
import time

PR_SET_PDEATHSIG = 1
SA_NOCLDWAIT = 2
libc = ctypes.CDLL(None)


class Action(ctypes.Structure):
    _fields_ = [
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_char * 128),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    ]


def answer(connection: socket.socket, burn_s: float) -> bool:
    if not connection.recv(4096):
        return False
    while time.process_time() < burn_s:
        pass
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
    return True


how = sys.argv[1]
listener = socket.create_server(("127.0.0.1", 0))
if how == "share":
    shared = os.urandom(1_000_000) * 50
    for _ in range(8):
        if os.fork() == 0:
            libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            while True:
                with listener.accept()[0] as connection:
                    answer(connection, 0)
elif how == "ignore":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
elif how == "nocldwait":
    libc.sigaction(signal.SIGCHLD, ctypes.byref(Action(flags=SA_NOCLDWAIT)), None)
print(listener.getsockname()[1], flush=True)
while how == "share":
    signal.pause()
while True:
    with listener.accept()[0] as connection:
        if os.fork() == 0:
            if (how != "orphan" or os.fork() == 0) and answer(connection, 0.02):
                print(time.process_time(), flush=True)
            os._exit(0)
        if how in ("wait", "orphan"):
            os.wait()
