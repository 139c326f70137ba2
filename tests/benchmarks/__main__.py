import argparse
import asyncio
import inspect
import os
import platform
import sys
import traceback

from tests.benchmarks import (
    checkpoints,
    crashes,
    gateway,
    latency,
    overhead,
    rate_limits,
    recall,
    store,
    verbs,
    workers,
)
from tests.benchmarks.figures import Figure, table

ROWS = {
    "crashes": crashes.killed_servers,
    "stop": latency.stop_click,
    "ack": latency.acknowledgement,
    "mention": latency.mention,
    "slack": rate_limits.under_real_limits,
    "tick": overhead.command_ticks,
    "claude": overhead.claude_ticks,
    "gateway": gateway.streamed_reply,
    "checkpoint": checkpoints.one_file_among_many,
    "idle": store.waiting_loops,
    "queries": store.list_and_status,
    "verbs": verbs.every_verb,
    "messages": store.many_messages,
    "recall": recall.recall_at_scale,
    "workers": workers.more_workers,
    "takeover": workers.takeover,
    "far-stop": workers.far_stop,
    "ordeal": workers.ordeal,
}


def main():
    options = _parse()
    figures = []
    for name in options.rows or ROWS:
        print(f"Measuring {name} (load {os.getloadavg()[0]:.1f})", file=sys.stderr)
        try:
            figures += asyncio.run(ROWS[name](options.quick))
        except Exception:
            traceback.print_exc()
            figures.append(Figure(name, "could not be measured", "", met=False))
    print(table(figures))
    print(
        f"\n{os.cpu_count()} cores, {platform.machine()}, {platform.system()} "
        f"{platform.release()}, Python {platform.python_version()}."
    )
    if options.quick:
        print("These are the small sizes of --quick. The targets are meant for the full ones.")
    return 1 if any(figure.met is False for figure in figures) else 0


def _parse():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description="Prints a Markdown table. Exits with 1 if a target is missed.",
        epilog="\n\n".join(f"{name}: {inspect.getdoc(row)}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all of them if none is named")
    parser.add_argument("--quick", action="store_true", help="run each row at a small size")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}. Choose from: {', '.join(ROWS)}.")
    return options


if __name__ == "__main__":
    sys.exit(main())
