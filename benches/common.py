"""What the benchmarks share: the binary, servers on loopback, and the table of figures."""

import argparse
import json
import os
import platform
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
# A system openssl.cnf may prefer a dear group, and a proxy would take traffic off loopback.
ENVIRONMENT = {**os.environ, "OPENSSL_CONF": os.devnull, "no_proxy": "*", "LC_ALL": "C"}
TIME_LIMIT_S = 300
GROUP = "X25519"
SUITE = "TLS_AES_128_GCM_SHA256"
VERDICTS = {None: "", True: "met", False: "MISSED"}


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        return f"{self.name:<42} {self.value:<32} {self.target:<17} {VERDICTS[self.met]}".rstrip()

    def beside(self) -> str:
        return f"{'  the other build':<42} {self.value}"


@dataclass(frozen=True)
class Row:
    """A row of one of the tables in the docs, in Markdown."""

    name: str
    cells: Sequence[str]
    met: bool | None = None

    def __str__(self) -> str:
        return f"| {' | '.join([self.name, *self.cells])} |{' MISSED' * (self.met is False)}"

    def beside(self) -> str:
        return str(Row("the other build", self.cells))


def heading(*names: str) -> str:
    return f"\n{Row(names[0], names[1:])}\n|{'---|' * len(names)}"


def micros(seconds: float) -> str:
    return f"{seconds * 1e6:,.{0 if seconds >= 1e-4 else 1 if seconds >= 1e-5 else 2}f} µs"


@dataclass(frozen=True)
class Server:
    pid: int
    http_port: int
    https_port: int
    ca: Path

    def http(self, path: str) -> str:
        return f"http://127.0.0.1:{self.http_port}{path}"

    def https(self, path: str) -> str:
        return f"https://127.0.0.1:{self.https_port}{path}"


@dataclass(frozen=True)
class Lab(Server):
    control_port: int
    token: str
    # The first line of its log, with each device's port.
    ready: Json

    def flags(self) -> list[str]:
        """The flags that make `run` drive this server."""
        return ["--lab", f"127.0.0.1:{self.control_port}", f"--token={self.token}"]


@dataclass(frozen=True)
class Tlscost:
    path: Path
    limit_s: int = TIME_LIMIT_S

    def summary(self, *args: str | Path, wrapper: Sequence[str | Path] = ()) -> Json:
        """Runs a command with `--json`. One bad sample voids the benchmark."""
        text = output(*wrapper, self.path, *args, "--json", limit_s=self.limit_s)
        summary: Json = json.loads(text)
        for case in summary.get("cases", []):
            if case["samples"]["failed"] or case["samples"]["mismatched"]:
                raise SystemExit(f"{case['name']} had bad samples: {case['errors']}")
        return summary

    @contextmanager
    def serve(self, *args: str) -> Iterator[Lab]:
        with tempfile.TemporaryDirectory() as folder:
            ca = Path(folder, "ca.pem")
            ports = ["--http-port", "0", "--https-port", "0", "--control-port", "0"]
            flags = ["--json", "-q", "--ca-out", str(ca), *ports, *args]
            with background(self.path, "serve", *flags) as process:
                assert process.stdout is not None
                ready = json.loads(process.stdout.readline())
                yield Lab(
                    pid=process.pid,
                    http_port=ready["http_port"],
                    https_port=ready["https_port"],
                    ca=ca,
                    control_port=ready["control_port"],
                    token=ready["token"],
                    ready=ready,
                )


# Text is printed as it is.
Line = Figure | Row | str
Benchmark = Callable[[Tlscost], Iterator[Line]]


def main(description: str | None, benchmarks: Mapping[str, Benchmark]) -> int:
    """Runs the benchmarks named on the command line. Returns 1 if a target was missed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(benchmarks)} (default: all)")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/tlscost")
    parser.add_argument(
        "--beside", type=Path, help="another build, to measure just before in each benchmark"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in benchmarks]:
        parser.error(f"no benchmark {unknown[0]}: choose from {', '.join(benchmarks)}")
    if not options.binary.is_file():
        parser.error(f"no {options.binary}: run `cargo build --release` first")

    print(machine())
    missed = False
    for name in options.names or benchmarks:
        others = list(benchmarks[name](Tlscost(options.beside.resolve()))) if options.beside else []
        beside = {line.name: line.beside() for line in others if not isinstance(line, str)}
        for line in benchmarks[name](Tlscost(options.binary.resolve())):
            print(line, flush=True)
            if not isinstance(line, str):
                if line.name in beside:
                    print(beside[line.name], flush=True)
                missed |= line.met is False
    return int(missed)


def machine() -> str:
    cpu = proc_field(Path("/proc/cpuinfo"), "model name") or platform.machine()
    cores = len(os.sched_getaffinity(0))
    return f"{cpu}, {cores} cores, Linux {platform.release()}, load {os.getloadavg()[0]:.2f}"


def peak_rss_bytes(pid: int) -> int:
    peak = proc_field(Path(f"/proc/{pid}/status"), "VmHWM")
    if peak is None:
        raise SystemExit(f"process {pid} has ended")
    return int(peak.split()[0]) * 1024


def proc_field(path: Path, name: str) -> str | None:
    fields = (line.partition(":") for line in path.read_text().splitlines())
    return next((value.strip() for key, _, value in fields if key.strip() == name), None)


def program(name: str, advice: str = "") -> str:
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        raise SystemExit(f"this benchmark needs {name}{advice}")
    return path


def output(*command: str | Path, limit_s: int = TIME_LIMIT_S) -> str:
    """The standard output of a command that must succeed."""
    result = subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, timeout=limit_s
    )
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout


@contextmanager
def background(*command: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def nginx(page_bytes: int, http2: bool = False) -> Iterator[Server]:
    """One nginx process serving `/page`, with full TLS 1.3 handshakes, GROUP, SUITE and P-256."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        http_port, https_port = free_port(), free_port()
        certify(folder, "ca", "-addext", "basicConstraints=critical,CA:TRUE")
        # rustls refuses a server's certificate that is also a CA's.
        issuer = ["-CA", f"{name}/ca.pem", "-CAkey", f"{name}/ca.key"]
        certify(folder, "server", *issuer, "-addext", "subjectAltName=IP:127.0.0.1")
        (folder / "www").mkdir()
        (folder / "www/page").write_bytes(os.urandom(page_bytes))
        (folder / "nginx.conf").write_text(nginx_configuration(http_port, https_port, http2))
        flags = ["-e", "stderr", "-p", name, "-c", "nginx.conf"]
        with background(program("nginx"), *flags) as process:
            wait_for_port(https_port)
            yield Server(process.pid, http_port, https_port, folder / "ca.pem")


def certify(folder: Path, name: str, *flags: str) -> None:
    output(
        *[program("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}", "-days", "2"],
        *["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
        *["-keyout", f"{folder}/{name}.key", "-out", f"{folder}/{name}.pem", *flags],
    )


def nginx_configuration(http_port: int, https_port: int, http2: bool = False) -> str:
    return f"""
        daemon off;
        master_process off;
        pid nginx.pid;
        events {{ worker_connections 4096; }}
        http {{
            access_log off;
            keepalive_requests 1000000000;
            client_body_temp_path body;
            fastcgi_temp_path fastcgi;
            proxy_temp_path proxy;
            scgi_temp_path scgi;
            uwsgi_temp_path uwsgi;
            server {{
                listen 127.0.0.1:{http_port};
                listen 127.0.0.1:{https_port} ssl{" http2" * http2};
                root www;
                location = /status {{ stub_status; }}
                ssl_certificate server.pem;
                ssl_certificate_key server.key;
                ssl_protocols TLSv1.3;
                ssl_conf_command Ciphersuites {SUITE};
                ssl_ecdh_curve {GROUP};
                ssl_session_tickets off;
                ssl_session_cache off;
            }}
        }}
    """


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for_port(port: int) -> None:
    for _ in range(500):
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            return
        except ConnectionRefusedError:
            time.sleep(0.02)
    raise SystemExit(f"nothing listens on port {port}")
