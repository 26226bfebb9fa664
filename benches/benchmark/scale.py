"""Size: backlogs, memory, several nodes and long runs."""

import time
from concurrent.futures import ThreadPoolExecutor

from .rig import BINARY, Options, Rig, Server, Setup, free_port, header, redis_cli, redis_info, redis_url, row

STORES = ["embedded", "Redis"]
HELD = 'window = "1h"'
INTAKE_ONLY = "--burst 1 --patience 0"


def store_for(rig: Rig, store: str) -> tuple[Server | None, str | None]:
    redis = rig.redis() if store == "Redis" else None
    return redis, redis_url(redis) if redis else None


def backlog(_options: Options) -> None:
    """Intake on an empty store, and again after the backlog has built up and the server has restarted."""
    facts = Setup(source=f'provider = "github"\n{HELD}')
    cases = [
        ("1,000,000 objects", 1_000_000, 100_000, INTAKE_ONLY, Setup(source=HELD)),
        ("100,000 facts on one object", 100_000, 20_000, f"{INTAKE_ONLY} --shape push --one-object", facts),
    ]
    header("pending", "store", "events/s, empty", "events/s, full", "change", "start-up s", "peak RSS MB")
    for case, size, sample, flags, setup in cases:
        for store in STORES:
            with Rig() as rig:
                redis, url = store_for(rig, store)
                server = rig.trailhook(setup, url)
                empty = rig.meter(f"{flags} --seconds 600 --events {sample}", [server])["acked_per_s"]
                rig.meter(f"{flags} --seconds 600 --events {size - sample}", [server])
                # Rewriting a gigabyte takes one core for longer than the sample lasts.
                while redis and redis_info(redis, "aof_rewrite_in_progress"):
                    time.sleep(0.2)
                full = rig.meter(f"{flags} --seconds 600 --events {sample}", [server])["acked_per_s"]
                peak = server.memory_mb("VmHWM")
                server.stop()
                start = round(rig.trailhook(setup, url).started_in, 2)
                row(case, store, round(empty), round(full), f"{full / empty - 1:+.0%}", start, peak)


def footprint(_options: Options) -> None:
    header("store", "idle RSS MB", "idle CPU", "Redis bytes a pending event at 200/s", "and under load")
    for store in STORES:
        with Rig() as rig:
            redis, url = store_for(rig, store)
            server = rig.trailhook(Setup(source=HELD), url)
            time.sleep(2)
            before = server.cpu_seconds()
            time.sleep(10)
            idle = server.memory_mb(), f"{(server.cpu_seconds() - before) / 10:.2%}"
            sizes: list[object] = []
            # The small sample goes first, since buffers that load has stretched would swamp it.
            for flags in ("--rate 200 --connections 1 --seconds 15", "--events 100000 --seconds 60"):
                used = redis_info(redis, "used_memory") if redis else 0
                events = rig.meter(f"{INTAKE_ONLY} {flags}", [server])["events"] if redis else 0
                time.sleep(3 if redis else 0)
                sizes.append((redis_info(redis, "used_memory") - used) // events if redis else "-")
            row(store, *idle, *sizes)


def hot_object(options: Options) -> None:
    """Two nodes, each under its own meter, on one object."""
    header("node", "events/s", "ack p50 ms", "ack p99 ms", "resends")
    with Rig() as rig, ThreadPoolExecutor() as pool:
        url = redis_url(rig.redis())
        nodes = [rig.trailhook(Setup(source=HELD), url) for _ in range(2)]
        flags = f"{INTAKE_ONLY} --one-object --connections 50 --seconds {options.seconds}"
        runs = [pool.submit(rig.meter, flags, [node], sink=f"127.0.0.1:{free_port()}") for node in nodes]
        for index, run in enumerate(runs):
            verdict = run.result()
            row(
                index + 1,
                round(verdict["acked_per_s"]),
                *map(verdict.get, ["ack_p50_ms", "ack_p99_ms", "resends"]),
            )


def restart(options: Options) -> None:
    """kill -9 under load, with runs open, and a new process at once."""
    header("store", "slowest run to be made again, ms", "lost", "stale", "overlapping", "repeated")
    for store in STORES * options.runs:
        with Rig() as rig, ThreadPoolExecutor() as pool:
            server = rig.trailhook(Setup(), store_for(rig, store)[1])
            run = pool.submit(rig.meter, "--burst 1 --rate 2000 --hold-ms 20 --seconds 6", [server])
            time.sleep(4)
            server.stop()
            rig.receiver([str(BINARY), "serve"], server.port)
            row(store, *map(run.result().get, ["resumed_max_ms", "lost", "stale", "overlapping", "repeated"]))


def cluster(options: Options) -> None:
    with Rig() as rig:
        primaries = [
            rig.redis("everysec", "--cluster-enabled", "yes", "--cluster-port", str(free_port()))
            for _ in range(3)
        ]
        addresses = [f"127.0.0.1:{primary.port}" for primary in primaries]
        redis_cli(primaries[0], "--cluster", "create", *addresses, "--cluster-yes")
        while not all("cluster_state:ok" in redis_cli(primary, "cluster", "info") for primary in primaries):
            time.sleep(0.1)
        server = rig.trailhook(Setup(), f"redis+cluster://{','.join(addresses)}")
        verdict = rig.meter(f"--seconds {options.seconds}", [server], primaries)
        header("primary", "keys", "memory MB", "CPU s")
        for index, primary in enumerate(primaries):
            keys, memory = int(redis_cli(primary, "dbsize")), redis_info(primary, "used_memory") // 1_000_000
            row(index + 1, keys, memory, round(primary.cpu_seconds(), 2))
        print(f"\n{verdict['settled_per_s']:,.0f} settled/s, {verdict['lost']} lost")


def trimming(_options: Options) -> None:
    """A steady load far past `history_max`, with order memory that expires and with that which does not."""
    header("store", "retention", "objects so far", "store MB", "RSS MB")
    for store in STORES:
        for retention in ("10s", "7d"):
            with Rig() as rig:
                redis, url = store_for(rig, store)
                server = rig.trailhook(Setup(top=f'history_max = "32MiB"\nretention = "{retention}"'), url)
                objects = 0
                for _ in range(8):
                    objects += rig.meter("--events 160000 --seconds 600", [server])["objects"]
                    files = sum(file.stat().st_size for file in rig.folder.glob("trailhook-data/*"))
                    size = redis_info(redis, "used_memory") if redis else files
                    row(store, retention, objects, round(size / 1e6, 1), server.memory_mb())
