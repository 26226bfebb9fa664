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
# Gives the time to the first frame that has a page's data: from following a link to it, or without one,
# from when loading began.
WHEN_DRAWN = """
const [link, done] = arguments;
const began = link ? performance.now() : 0;
const look = () => document.querySelector("main h1") && !document.querySelector(".loading[role=status]")
  ? requestAnimationFrame(() => done(performance.now() - began))
  : requestAnimationFrame(look);
if (!link) look();
else {
  addEventListener("hashchange", () => requestAnimationFrame(look), { once: true });
  location.hash = link;
}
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
        return self.drawn(None)

    def follow(self, link: str) -> float:
        self.drawn("#/endpoints")
        return self.drawn(link)

    def drawn(self, link: str | None) -> float:
        return float(self.call("/execute/async", {"script": WHEN_DRAWN, "args": [link]}))

    def milliseconds(self, page: str, runs: int) -> list[int]:
        """To load it afresh, and to reach it from another page."""
        return [round(median(way(f"#/{page}") for _ in range(runs))) for way in (self.load, self.follow)]

    def close(self) -> None:
        fetch(self.session, method="DELETE")
