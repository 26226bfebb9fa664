"""Throughput: Trailhook and its rivals in turns, each on a fresh store."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

from .rig import BENCHES, TOOLS, Options, Rig, Setup, Verdict, free_port, header, redis_url, row

OURS = ["Trailhook, Redis", "Trailhook, embedded"]
FAULTS = ["lost", "stale", "overlapping", "early", "unreadable"]
BURST, UNIQUE, LARGE = "--burst 8", "--burst 1", "--burst 8 --bytes 25000"


def heat(
    name: str, flags: str, setup: Setup, appendfsync: str = "everysec", library: bool = False
) -> Verdict:
    with Rig() as rig:
        redis = [] if name == "Trailhook, embedded" else [rig.redis(appendfsync)]
        url = redis_url(redis[0]) if redis else None
        if name in OURS:
            server = rig.trailhook(setup, url, library)
        else:
            command = ["node", str(BENCHES / "bullmq/server.js")] if name == "BullMQ" else [str(TOOLS / name)]
            server = rig.receiver(command, free_port(), url)
        verdict = rig.meter(flags, [server], redis)
        verdict["redis_us"] = sum(it.cpu_seconds() for it in redis) * 1e6 / verdict["events"]
        return verdict


def middle(verdicts: Sequence[Verdict], figure: str) -> float:
    return float(median(verdict[figure] or 0 for verdict in verdicts))


def faults(verdicts: Sequence[Verdict]) -> int:
    return sum(verdict[fault] for verdict in verdicts for fault in FAULTS)


def race(loads: Mapping[str, str], options: Options, appendfsync: str = "everysec", top: str = "") -> None:
    rivals = ["apalis", *(["BullMQ"] if options.with_bullmq else [])]
    names = rivals + OURS
    figures = ["settled/s", "times best rival", "CPU µs/event", "of it Redis", "ack p99 ms", "late p99 ms"]
    header("load", "receiver", *figures, "deliveries/object", "faults")
    for load, flags in loads.items():
        flags += f" --seconds {options.seconds}"
        rounds = [[heat(name, flags, Setup(top), appendfsync) for name in names] for _ in range(options.runs)]
        results = dict(zip(names, zip(*rounds)))
        best = max(middle(results[name], "settled_per_s") for name in rivals)
        for name, verdicts in results.items():
            rate = middle(verdicts, "settled_per_s")
            cpu = [round(middle(verdicts, figure)) for figure in ("cpu_us_per_event", "redis_us")]
            delays = [round(middle(verdicts, figure), 1) for figure in ("ack_p99_ms", "late_p99_ms")]
            each = round(median(verdict["deliveries"] / verdict["objects"] for verdict in verdicts), 2)
            row(load, name, round(rate), round(rate / best, 2), *cpu, *delays, each, faults(verdicts))


def standard_loads(options: Options) -> None:
    paced = "--burst 8 --rate 2000 --connections 16"
    race({"burst": BURST, "unique": UNIQUE, "large": LARGE, "paced": paced}, options)


def other_loads(options: Options) -> None:
    loads = {
        "700 B, bursts of 3, 48 connections": "--bytes 700 --burst 3 --connections 48 --interleave 1",
        "9 KB, bursts of 20, 400 connections": "--bytes 9000 --burst 20 --connections 400 --interleave 2",
        "1.5 KB, bursts of 2, 32 interleaved": "--bytes 1500 --burst 2 --connections 96 --interleave 32",
    }
    race(loads, options)


def sustained(options: Options) -> None:
    # Small enough that most of the minute is spent trimming.
    trimmed = 'history_max = "32MiB"'
    race({"burst, 60 s": BURST}, replace(options, runs=1, seconds=60, with_bullmq=False), top=trimmed)
    print("\nWith `appendfsync always`:\n")
    race({"burst": BURST, "unique": UNIQUE, "large": LARGE}, replace(options, with_bullmq=False), "always")


def features(options: Options) -> None:
    def preset(provider: str) -> Setup:
        return Setup(source=f'provider = "{provider}"\nwindow = "1s"')

    rule = '[[sources.generic.rules]]\nevents = ["customer.*"]\nwhen = {{ "data.object.f{0}" = "x*" }}\nwindow = "2s"'
    rules = Setup(source="\n".join(['window = "1s"', *(rule.format(index) for index in range(50))]))
    cases = [
        ("generic, 3 KB", BURST, Setup(), False),
        ("Stripe, 5 KB, tied and merged", "--shape stripe --bytes 5000", preset("stripe"), False),
        ("Shopify, 8 KB, 1,000 shops", "--shape shopify --bytes 8000", preset("shopify"), False),
        ("GitHub, 25 KB, chained", "--shape github --bytes 25000", preset("github"), False),
        ("three destinations", BURST, Setup(more_destinations=2), False),
        ("50 rules, none matching", BURST, rules, False),
        ("library handler", BURST, Setup(), True),
        ("library handler, nothing collapses", UNIQUE, Setup(), True),
    ]
    header("case", "receiver", "settled/s", "CPU µs/event", "faults")
    for case, flags, setup, library in cases:
        for name in OURS:
            flags_in_full = f"{flags} --seconds {options.seconds}"
            verdicts = [heat(name, flags_in_full, setup, library=library) for _ in range(options.runs)]
            figures = [round(middle(verdicts, figure)) for figure in ("settled_per_s", "cpu_us_per_event")]
            row(case, name, *figures, faults(verdicts))
