"""Starts servers on loopback in a temporary folder, and points the meter at them."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCHES = Path(__file__).resolve().parent.parent
ROOT = BENCHES.parent
TOOLS = ROOT / "target/benches/release"
BINARY = ROOT / "target/release/trailhook"
SECRET = "race-secret-0123456789"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Verdict = dict[str, Any]


@dataclass(frozen=True)
class Options:
    runs: int
    seconds: float
    with_bullmq: bool


@dataclass(frozen=True)
class Setup:
    """What goes into a trailhook.toml besides the addresses."""

    top: str = ""
    source: str = 'window = "1s"'
    more_destinations: int = 0


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen[bytes]
    started_in: float

    def stop(self) -> None:
        end(self.process)

    def memory_mb(self, field: str = "VmRSS") -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 // 1_000_000

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def end(process: subprocess.Popen[bytes]) -> None:
    """With its children: a Redis that is rewriting its file would go on into the next run."""
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def fetch(
    url: str, body: bytes | None = None, headers: Mapping[str, str] | None = None, method: str | None = None
) -> Any:
    request = urllib.request.Request(
        url, body, {"Content-Type": "application/json", **(headers or {})}, method=method
    )
    with DIRECT.open(request) as reply:
        text = reply.read()
    return json.loads(text) if text.startswith(b"{") else text


def row(*cells: object) -> None:
    texts = (f"{cell:,}" if isinstance(cell, (int, float)) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def header(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")


def redis_cli(server: Server, *command: object) -> str:
    arguments = ["redis-cli", "-p", str(server.port), *map(str, command)]
    return subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=True).stdout


def redis_info(server: Server, field: str) -> int:
    return int(redis_cli(server, "info").split(f"\n{field}:")[1].split()[0])


class Rig(ExitStack):
    """One run's processes, all ended on leaving."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.sink = f"127.0.0.1:{free_port()}"
        self.admin_listen = ""

    def redis(self, appendfsync: str = "everysec", *more: str) -> Server:
        port = free_port()
        folder = self.folder / f"redis-{port}"
        folder.mkdir()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder)]
        command += ["--save", "", "--appendonly", "yes", "--appendfsync", appendfsync, *more]
        return self.start(command, port, lambda: socket.create_connection(("127.0.0.1", port)).close())

    def trailhook(self, setup: Setup, store: str | None, as_library: bool = False) -> Server:
        port = free_port()
        self.admin_listen = f"127.0.0.1:{free_port()}"
        lines = [f'listen = "127.0.0.1:{port}"', f'admin_listen = "{self.admin_listen}"']
        lines += [f'admin_token = "{SECRET}"', setup.top]
        lines += [f'store = "{store}"', 'durability = "relaxed"'] if store else []
        lines += ["[sources.generic]", f'secret = "{SECRET}"', setup.source]
        for index in range(setup.more_destinations):
            lines += [f"[destinations.other{index}]", f'url = "http://{self.sink}/other"']
        lines += [] if as_library else ["[destinations.sink]", f'url = "http://{self.sink}/"']
        (self.folder / "trailhook.toml").write_text("\n".join(lines) + "\n")
        return self.receiver([str(TOOLS / "embedded")] if as_library else [str(BINARY), "serve"], port)

    def receiver(self, command: Sequence[str], port: int, redis_url: str | None = None) -> Server:
        env = {"PORT": str(port), "REDIS_URL": redis_url or "", "SECRET": SECRET, "WINDOW_MS": "1000"}
        env |= {"FORWARD_URL": f"http://{self.sink}/", "SINK": self.sink}
        return self.start(command, port, lambda: fetch(f"http://127.0.0.1:{port}/healthz"), env)

    def admin(self, route: str, body: object = None) -> Any:
        """Asks the Trailhook that was started last."""
        data = None if body is None else json.dumps(body).encode()
        return fetch(f"http://{self.admin_listen}/api/{route}", data, {"Authorization": f"Bearer {SECRET}"})

    def command(self, *arguments: str) -> None:
        subprocess.run([BINARY, *arguments], cwd=self.folder, stdout=subprocess.DEVNULL, check=True)

    def meter(
        self, flags: str, to: Sequence[Server], charge: Sequence[Server] = (), sink: str = ""
    ) -> Verdict:
        command = [str(TOOLS / "meter"), "--sink", sink or self.sink, *flags.split()]
        command += [f"--to=127.0.0.1:{server.port}" for server in to]
        command += [f"--pid={server.process.pid}" for server in [*to, *charge]]
        verdict: Verdict = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        return verdict

    def start(
        self,
        command: Sequence[str],
        port: int,
        probe: Callable[[], None],
        env: Mapping[str, str] | None = None,
    ) -> Server:
        began = time.monotonic()
        with open(self.folder / "log", "ab") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                process_group=0,
                env={**os.environ, **(env or {})},
            )
        self.callback(end, process)
        while process.poll() is None and time.monotonic() < began + 30:
            try:
                probe()
                return Server(port, process, time.monotonic() - began)
            except OSError:
                time.sleep(0.005)
        sys.exit(f"{command[0]} did not start: {(self.folder / 'log').read_text()[-500:]}")


def redis_url(server: Server) -> str:
    return f"redis://127.0.0.1:{server.port}"
