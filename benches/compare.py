"""Runs every contender in turn against one upstream, and prints a table for each workload."""

import argparse
import asyncio
from dataclasses import astuple
from statistics import median

from client import Client
from contenders import PEERS, Contender, nginx, toolbound
from measure import Turn, ask, measure
from processes import Stage, descendants, stage
from workloads import SMALL, WORKLOADS, Workload

# With fewer, the 99th percentile is just the slowest call.
MIN_ARRIVALS = 200
HEADER = """| Workload | Contender | CPU µs a call (least–most) | × nginx | Calls a second \
| Added p50 ms | Added p99 ms | Peak MiB |
|---|---|--:|--:|--:|--:|--:|--:|"""


async def race(
    field: list[Contender], workload: Workload, options: argparse.Namespace
) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {contender.name: [] for contender in field}
    for _ in range(options.repeats):
        for contender in field:
            asked = SMALL if workload.governed and not contender.project else workload
            await ask(contender, asked)
            turns[contender.name].append(await measure(contender, asked, options.seconds))
            for client in contender.clients:
                client.hang_up()
    return turns


def report(workload: Workload, turns: dict[str, list[Turn]]) -> None:
    medians = {
        name: Turn(*map(median, zip(*map(astuple, each), strict=True)))
        for name, each in turns.items()
    }
    direct = medians.pop("direct")
    print(f"| {workload.name} | direct | | | {direct.per_second:,.0f} | | | |")
    for name, turn in medians.items():
        cpu = [each.cpu_us for each in turns[name]]
        tail = f"{turn.p99_ms - direct.p99_ms:.2f}" if turn.arrivals >= MIN_ARRIVALS else ""
        print(
            f"| {workload.name} | {name} | {turn.cpu_us:,.0f} ({min(cpu):,.0f}–{max(cpu):,.0f}) "
            f"| {turn.cpu_us / medians['nginx'].cpu_us:.1f} | {turn.per_second:,.0f} "
            f"| {turn.p50_ms - direct.p50_ms:.2f} | {tail} "
            f"| {turn.peak_mib:.0f} |",
            flush=True,
        )


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [workload.name for workload in WORKLOADS]
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="for each half of a turn")
    parser.add_argument("--upstream-port", type=int, help="so that --other can be pointed at it")
    parser.add_argument("--other", nargs=2, metavar=("URL", "PID"), help="a proxy that you started")
    parser.add_argument("--other-bearer", default="")
    parser.add_argument("--other-tool", default="work", help="its name for the upstream's tool")
    return parser.parse_args()


def rivals(scene: Stage, url: str, options: argparse.Namespace) -> list[Contender]:
    peers = [PEERS[name](scene, url) for name in options.peers]
    if options.other:
        client, pid = Client(options.other[0], options.other_bearer), int(options.other[1])
        peers.append(Contender("other", [client], [pid, *descendants(pid)], options.other_tool))
    return peers


async def main() -> None:
    options = parse()
    with stage() as shared:
        # As many as toolbound has bindings, so that the lists are alike.
        url = shared.upstream("--tools", SMALL.bindings, port=options.upstream_port)
        print(HEADER)
        for workload in (each for each in WORKLOADS if each.name in options.workloads):
            # Each starts afresh, so that its peak memory is this workload's.
            with stage() as own:
                ours = toolbound(own, url, workload)
                field = [Contender("direct", [Client(url)], []), nginx(own, url), ours]
                field += [] if workload.governed else rivals(own, url, options)
                for client in (client for contender in field for client in contender.clients):
                    await client.initialize()
                ours.calls_made += 1
                planted = await ours.clients[0].call("read", case_id="4111 1111 1111 1111")
                assert b"[REDACTED]" in planted.body, "redaction is off"
                report(workload, await race(field, workload, options))
                assert ours.project
                records = sum(1 for _ in ours.project.records())
                assert records == ours.calls_made, f"{records} records, {ours.calls_made} calls"


if __name__ == "__main__":
    asyncio.run(main())
