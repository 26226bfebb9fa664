"""What operators wait for: queries on a large history, many tenants, and comparing files."""

import hmac
import itertools
import json
import os
import random
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from .browser import Browser
from .rig import BINARY, SECRET, Options, Rig, Server, Setup, fetch, free_port, header, row
from .scale import HELD, INTAKE_ONLY, STORES, store_for


def milliseconds(work: Callable[[], object], runs: int) -> int:
    def once() -> float:
        began = time.monotonic()
        work()
        return time.monotonic() - began

    return round(1000 * median(once() for _ in range(runs)))


def history(options: Options) -> None:
    header("store", "with 1,000,000 events in history", "ms")
    for store in STORES:
        with Rig() as rig:
            server = rig.trailhook(Setup(top='history_max = "4GiB"'), store_for(rig, store)[1])
            rig.meter("--events 1000000 --seconds 600 --bytes 1000", [server])
            run = rig.admin("events?limit=1")["events"][0]["id"].split("_")[1]
            oldest = f"{run}_0"
            commands = [
                ["status"],
                ["events"],
                ["trace", f"sub_{oldest}"],
                ["trace", f"evt_{oldest}_1"],
                ["tune"],
            ]
            for command in commands:
                name = " ".join(command).replace(oldest, "OLDEST")
                row(store, f"`trailhook {name}`", milliseconds(partial(rig.command, *command), options.runs))
            routes = ["status", "readings?seconds=86400", "pending", "dead", "events", "events?state=dead"]
            for route in [*routes, "search?q=sub_", f"trace?id=sub_{oldest}"]:
                name = route.replace(oldest, "OLDEST")
                row(store, f"`GET /api/{name}`", milliseconds(partial(rig.admin, route), options.runs))
            with ThreadPoolExecutor() as pool:
                pool.submit(rig.meter, "--seconds 10 --bytes 1000", [server])
                row(
                    store,
                    "`trailhook tune`, beside intake at its limit",
                    milliseconds(partial(rig.command, "tune"), 1),
                )
            change = median(slowdown(rig, server, f"evt_{oldest}_1") for _ in range(options.runs))
            row(store, "change in intake while `tune` and `trace` run without pause", f"{change:+.0%}")


def dashboard(options: Options) -> None:
    header("store", "events in history", "page", "ms, loaded afresh", "ms, from another page")
    for store, events in itertools.product(STORES, (1_000, 1_000_000)):
        with Rig() as rig:
            server = rig.trailhook(Setup(top='history_max = "4GiB"'), store_for(rig, store)[1])
            rig.meter(f"--events {events} --seconds 600 --bytes 1000", [server])
            oldest = rig.admin("events?limit=1")["events"][0]["id"].split("_")[1] + "_0"
            rig.command("pause", "sink")
            rig.meter(f"{INTAKE_ONLY} --events {events // 10} --seconds 600 --bytes 1000", [server])
            browser = Browser(rig)
            for page in ["", "pending", "events", "dead", "search?q=sub_", f"trace?id=sub_{oldest}", "tune"]:
                name = page.replace(oldest, "OLDEST") or "overview"
                row(store, events, name, *browser.milliseconds(page, options.runs))


def slowdown(rig: Rig, server: Server, event: str) -> float:
    flags = "--seconds 2 --bytes 1000"
    alone = rig.meter(flags, [server])["acked_per_s"]
    with ThreadPoolExecutor() as pool:
        beside = pool.submit(rig.meter, flags, [server])
        while not beside.done():
            rig.admin(f"trace?id={event}")
            rig.admin("tune")
        return float(beside.result()["acked_per_s"] / alone - 1)


class SlowSink(ThreadingHTTPServer):
    """Takes 50 ms over each delivery, and notes when the small tenant's came."""

    request_queue_size = 256

    def __init__(self) -> None:
        self.small_came = small_came = threading.Event()

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                if b'"small"' in self.rfile.read(int(self.headers["Content-Length"])):
                    small_came.set()
                time.sleep(0.05)
                self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """Trailhook is killed with deliveries open."""


def tenants(options: Options) -> None:
    header("store", "ms past its window, beside 50,000 due", "change in intake with 10,000 accounts")
    for store in STORES:
        row(store, delay_beside_backlog(store), f"{cost_of_accounts(store, options.runs):+.0%}")


def delay_beside_backlog(store: str) -> int:
    with SlowSink() as sink, Rig() as rig:
        rig.sink = f"127.0.0.1:{sink.server_port}"
        server = rig.trailhook(Setup(source='window = "1s"\ntenant = "{object}"'), store_for(rig, store)[1])
        rig.command("pause", "sink")
        rig.meter(f"{INTAKE_ONLY} --events 55000 --seconds 60", [server], sink=f"127.0.0.1:{free_port()}")
        rig.command("resume", "sink")
        body = json.dumps({"object": "small", "type": "item.updated", "data": {"object": {"id": 1}}}).encode()
        signature = hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        sent = time.monotonic()
        fetch(f"http://127.0.0.1:{server.port}/hooks/generic", body, {"X-Signature": signature})
        sink.small_came.wait()
        late = time.monotonic() - sent - 1
        sink.shutdown()
        return round(late * 1000)


def cost_of_accounts(store: str, runs: int) -> float:
    """Each event's account has an endpoint, whose filter turns it away."""
    source = f'provider = "shopify"\n{HELD}\ntenant = "{{header:X-Shopify-Shop-Domain}}"'
    setup = Setup(top='endpoints.allow_networks = ["127.0.0.1/32"]', source=source)
    with Rig() as empty, Rig() as full:
        servers = [rig.trailhook(setup, store_for(rig, store)[1]) for rig in (empty, full)]
        endpoint = {"url": f"https://{full.sink}/", "secret": SECRET, "events": ["products/*"]}
        for shop in range(10_000):
            full.admin(f"accounts/shop-{shop}.myshopify.com/endpoints", endpoint)

        def change() -> float:
            flags = "--shape shopify --patience 0 --seconds 2"
            without, with_accounts = (empty.meter(flags, [server])["acked_per_s"] for server in servers)
            return float(with_accounts / without - 1)

        return median(change() for _ in range(runs))


def reconcile(options: Options) -> None:
    header("rows a side", "ms", "peak RSS MB")
    for rows in (1_000, 100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            theirs, ours = Path(folder, "theirs.jsonl"), Path(folder, "ours.csv")
            write_sides(rows, theirs, ours)
            peaks: list[int] = []
            row(rows, milliseconds(partial(compare, theirs, ours, peaks), options.runs), max(peaks))


def write_sides(rows: int, theirs: Path, ours: Path) -> None:
    """Ours are in another order, spell times another way, and differ in one row of each thousand."""
    numbers = list(range(rows))
    with theirs.open("w") as out:
        for number in numbers:
            plan = {"id": f"price_{number % 40}", "amount": number % 9000}
            record = {"id": f"sub_{number:024x}", "status": "active", "created": 1_700_000_000 + number}
            print(json.dumps({**record, "object": "subscription", "plan": plan, "metadata": {}}), file=out)
    random.Random(1).shuffle(numbers)
    with ours.open("w") as out:
        print("id,status,created,amount", file=out)
        for number in numbers:
            created = time.strftime("%Y-%m-%d %H:%M:%S+00", time.gmtime(1_700_000_000 + number))
            status = "active" if number % 1000 else "canceled"
            print(f"sub_{number:024x},{status},{created},{number % 9000}", file=out)


def compare(theirs: Path, ours: Path, peaks: list[int]) -> None:
    fields = "status,created,amount=plan.amount"
    command = [str(BINARY), "reconcile", f"--theirs={theirs}", f"--ours={ours}", f"--fields={fields}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1, "the sides differ"
    peaks.append(usage.ru_maxrss * 1024 // 1_000_000)
