"""One caller offers ten times what can be served. Fails if that costs anyone else their calls."""

import argparse
import asyncio
import time

from client import Answer, Client, percentile
from contenders import Contender
from measure import hurry
from processes import memory, stage
from project import Json, Project, binding
from workloads import KIB, Workload

SECONDS, MODEST_RATE = 15, 10
# What runs out: the upstream's settings, and what the flood asks for.
SCARCE: dict[str, tuple[Json, dict[str, int]]] = {
    "the upstream's places": ({"max_concurrency": 20}, {"wait_ms": 100}),
    "the proxy's CPU": ({}, {"rows": 256 * KIB}),
}


async def offer(client: Client, rate: float, arguments: dict[str, int]) -> list[Answer]:
    """Arrivals keep their schedule, whatever becomes of earlier ones."""

    async def call(number: int) -> Answer:
        answer = await client.call("read", id=str(number), **arguments)
        return Answer(answer.head, answer.body[:2000], answer.seconds)

    began, calls = time.monotonic(), []
    for number in range(int(rate * SECONDS)):
        await asyncio.sleep(began + number / rate - time.monotonic())
        calls.append(asyncio.create_task(call(number)))
    return await asyncio.gather(*calls)


async def operate(project: Project, admin_url: str) -> tuple[list[Answer], float]:
    health, probes = Client(f"{admin_url}/healthz"), []
    for _ in range(SECONDS * 5):
        probes.append(await health.send("", "GET"))
        await asyncio.sleep(0.1)
    began = time.monotonic()
    await asyncio.to_thread(project.run, "kill", "tool", "spare", "--reason", "overload")
    return probes, time.monotonic() - began


def report(name: str, answers: list[Answer]) -> None:
    times = [answer.seconds for answer in answers] or [0]
    median, tail = percentile(times, 0.5), percentile(times, 0.99)
    print(f"  {name}: {len(answers)}, median {median:.1f} ms, p99 {tail:.1f} ms")


async def overload(settings: Json, arguments: dict[str, int]) -> None:
    with stage() as scene:
        upstreams = {"remote": {"url": scene.upstream(), **settings}}
        bindings = [binding("read"), binding("spare")]
        project = Project(scene, {"upstreams": upstreams}, bindings, callers=2)
        proxy = project.serve()
        trial = Contender("toolbound", [proxy.client()], [], "read")
        _, capacity = await hurry(trial, Workload("trial", arguments=arguments), 3)
        print(f"  it serves {capacity:.0f} calls a second")
        flood, modest, (probes, kill) = await asyncio.gather(
            offer(proxy.client(0), 10 * capacity, arguments),
            offer(proxy.client(1), MODEST_RATE, {}),
            operate(project, proxy.admin_url),
        )
        peak = memory(proxy.process.pid, "VmHWM")
    report("the flood, served", [answer for answer in flood if answer.ok])
    report("the flood, shed", [answer for answer in flood if not answer.ok])
    report("another caller, served", [answer for answer in modest if answer.ok])
    report("/healthz", probes)
    print(f"  kill: {kill * 1000:.0f} ms; peak memory: {peak:.0f} MiB", flush=True)
    assert all(answer.ok or b"temporary_unavailable" in answer.body for answer in flood)
    assert not (starved := sum(not answer.ok for answer in modest)), f"{starved} were starved"
    assert all(probe.status == 200 for probe in probes)


async def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for name, (settings, arguments) in SCARCE.items():
        print(f"Short of {name}:")
        await overload(settings, arguments)


if __name__ == "__main__":
    asyncio.run(main())
