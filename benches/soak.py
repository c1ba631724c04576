"""A light, mixed load with reloads, kills and upstream restarts. Fails if the proxy grows."""

import argparse
import asyncio
import itertools
import os
import statistics
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from processes import descendants, memory, stage
from project import CHILD, Json, Project, Proxy, binding

# How much the last third's median may exceed the middle third's. The first third is for warming.
ALLOWED_GROWTH = {"MiB": 3, "descriptors": 2, "children": 0}
TOOLS = ["read", "write", "remote"]
Sample = Mapping[str, float]


@dataclass
class Soak:
    project: Project
    proxy: Proxy
    upstreams: Json
    counts: Counter[str] = field(default_factory=Counter)
    samples: list[Sample] = field(default_factory=list)

    async def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.clients = [self.proxy.client(number) for number in range(8)]

        async def every(period: float, act: Callable[[int], Awaitable[None]]) -> None:
            for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
                await asyncio.gather(act(turn), asyncio.sleep(period))

        acts = [self.call, self.sample, self.vanish, self.reload, self.kill, self.crash]
        await asyncio.gather(*map(every, [0.025, 1, 1.3, 7, 11, 17], acts))

    async def call(self, turn: int) -> None:
        answer = await self.clients[turn % 8].call(TOOLS[turn % 3], id=str(turn), text=2000)
        self.counts["calls served" if answer.ok else "calls refused"] += 1

    async def vanish(self, turn: int) -> None:
        """Opens a session, listens, begins a slow call, and is gone."""
        client = self.proxy.client()
        await client.initialize()
        slow = client.asking(TOOLS[turn % 3], id=f"slow{turn}", wait_ms=400)
        connections = [await client.start("", "GET"), await client.start(slow)]
        await asyncio.sleep(0.2)
        for connection in connections:
            connection.transport.abort()
        self.counts["clients that vanished"] += 1

    async def reload(self, turn: int) -> None:
        """Every other reload changes the child's settings, and so replaces it."""
        limit = {"name": "rate", "tools": TOOLS, "max": 100_000 + turn, "per": "1m"}
        self.project.write("policies/limits.yaml", {"limits": [limit]})
        child = CHILD | {"max_queue": 100 + turn // 2}
        self.project.configure({"upstreams": self.upstreams | {"child": child}})
        self.counts["reloads"] += 1

    async def kill(self, turn: int) -> None:
        tool = TOOLS[turn % 3]
        await asyncio.to_thread(self.project.run, "kill", "tool", tool, "--reason", "soak")
        assert not (await self.clients[0].call(tool, id="killed")).ok, "a killed tool ran"
        await asyncio.to_thread(self.project.run, "restore", "tool", tool)
        await self.proxy.until_served(tool)
        self.counts["kills"] += 1

    async def crash(self, _turn: int) -> None:
        answer = await self.clients[0].call("read", id="crash", crash=True)
        self.counts["upstream crashes"] += b"unknown" in answer.body

    async def sample(self, _turn: int) -> None:
        pid = self.proxy.process.pid
        files, children = len(os.listdir(f"/proc/{pid}/fd")), len(descendants(pid))
        self.samples.append({"MiB": memory(pid), "descriptors": files, "children": children})
        if len(self.samples) % 60 == 0:
            print(f"{len(self.samples) // 60:3} min", show(medians(self.samples[-60:])), flush=True)


def medians(samples: list[Sample]) -> Sample:
    return {name: statistics.median_low(each[name] for each in samples) for name in ALLOWED_GROWTH}


def show(sample: Sample) -> str:
    return ", ".join(f"{round(value, 1)} {name}" for name, value in sample.items())


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    minutes = parser.parse_args().minutes
    bindings = [
        binding("read", upstream="child"),
        binding("write", "internal_write", "child", idempotency_required=True),
        binding("remote"),
    ]
    with stage() as scene:
        upstreams = {"child": CHILD, "remote": {"url": scene.upstream()}}
        project = Project(scene, {"upstreams": upstreams}, bindings, callers=8)
        soak = Soak(project, project.serve(), upstreams)
        await soak.proxy.until_served("read")
        await soak.run(minutes * 60)
        print(project.run("audit", "verify"), end="")
    third, counts = len(soak.samples) // 3, soak.counts
    middle, last = medians(soak.samples[third:-third]), medians(soak.samples[-third:])
    print(show(counts), f"middle third: {show(middle)}", f"last third:   {show(last)}", sep="\n")
    grown = [name for name, most in ALLOWED_GROWTH.items() if last[name] - middle[name] > most]
    assert not grown, f"these grew: {grown}"
    assert counts["calls served"] > 4 * counts["calls refused"], "too many calls were refused"


if __name__ == "__main__":
    asyncio.run(main())
