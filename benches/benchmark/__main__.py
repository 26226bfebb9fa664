"""Builds Trailhook, its rivals and the meter, runs them on loopback, and prints Markdown tables."""

import argparse
import shutil
import subprocess
import sys

from . import operating, race, scale
from .rig import BENCHES, ROOT, TOOLS, Options

SUITES = {
    "race": race.standard_loads,
    "other-loads": race.other_loads,
    "sustained": race.sustained,
    "features": race.features,
    "backlog": scale.backlog,
    "footprint": scale.footprint,
    "hot-object": scale.hot_object,
    "restart": scale.restart,
    "cluster": scale.cluster,
    "trimming": scale.trimming,
    "history": operating.history,
    "dashboard": operating.dashboard,
    "tenants": operating.tenants,
    "reconcile": operating.reconcile,
}


def build(with_bullmq: bool) -> None:
    subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
    # One at a time, or Trailhook's choice of features would reach the rivals' dependencies.
    for package in ("meter", "rivals", "embedded"):
        command = ["cargo", "build", "--release", "--package", package, "--target-dir", str(TOOLS.parent)]
        subprocess.run(command, cwd=BENCHES, check=True)
    if with_bullmq and not (BENCHES / "bullmq/node_modules").exists():
        subprocess.run(
            ["npm", "install", "--silent", "--no-package-lock"], cwd=BENCHES / "bullmq", check=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__)
    parser.add_argument("suites", nargs="*", default=["race"], help=f"any of: {', '.join(SUITES)}")
    parser.add_argument("--runs", type=int, default=3, help="figures are medians of this many runs")
    parser.add_argument("--seconds", type=float, default=5, help="how long each run sends")
    parser.add_argument("--no-build", action="store_true")
    args = parser.parse_args()
    if unknown := [suite for suite in args.suites if suite not in SUITES]:
        parser.error(f"no suite is called {unknown[0]}")
    if not shutil.which("redis-server"):
        sys.exit("redis-server is not installed: scripts/test installs it")
    options = Options(args.runs, args.seconds, with_bullmq=shutil.which("npm") is not None)
    if not options.with_bullmq:
        print("npm is not installed, so BullMQ is left out", file=sys.stderr)
    if not args.no_build:
        build(options.with_bullmq)
    for suite in args.suites:
        print(f"\n## {suite}\n", flush=True)
        SUITES[suite](options)


main()
