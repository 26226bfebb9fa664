"""Times the dashboard's pages in headless Chromium, through chromedriver."""

import json
import os
from statistics import median
from typing import Any

from .rig import SECRET, Rig, fetch, free_port

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
# Gives the time since the navigation began, at the first frame that has the page's data.
WHEN_DRAWN = """
const done = arguments[0];
const look = () => document.querySelector("main h1") && !document.querySelector(".loading[role=status]")
  ? requestAnimationFrame(() => done(performance.now()))
  : requestAnimationFrame(look);
look();
"""


class Browser:
    """Signed in to the Trailhook that the rig started last."""

    def __init__(self, rig: Rig) -> None:
        port = free_port()
        self.session = f"http://127.0.0.1:{port}/session"
        self.site = f"http://{rig.admin_listen}/"
        rig.start(["chromedriver", f"--port={port}"], port, lambda: fetch(f"http://127.0.0.1:{port}/status"))
        # Chromium refuses to start its sandbox as root.
        options = {"args": FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])}
        created = self.call("", {"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}})
        self.session += f"/{created['sessionId']}"
        rig.callback(self.close)
        self.load(f"#token={SECRET}")

    def call(self, path: str, body: object) -> Any:
        return fetch(self.session + path, json.dumps(body).encode())["value"]

    def load(self, fragment: str) -> float:
        self.call("/url", {"url": "about:blank"})
        self.call("/url", {"url": self.site + fragment})
        return float(self.call("/execute/async", {"script": WHEN_DRAWN, "args": []}))

    def milliseconds(self, page: str, runs: int) -> int:
        return round(median(self.load(f"#/{page}") for _ in range(runs)))

    def close(self) -> None:
        fetch(self.session, method="DELETE")
