"""One turn of one contender: at full speed, then at a fixed arrival rate."""

import asyncio
import time
from dataclasses import dataclass
from statistics import median

from client import percentile
from contenders import Contender
from processes import cpu_seconds, forget_peak, memory
from workloads import Workload

CONNECTIONS = 32


@dataclass
class Turn:
    cpu_us: float
    per_second: float
    p50_ms: float
    p99_ms: float
    peak_mib: float
    arrivals: float


async def ask(contender: Contender, workload: Workload) -> float:
    """Checks the answer, and gives the seconds that it took."""
    if workload.tool is None:
        client = contender.clients[0]
        answer = await client.send(client.message("tools/list"))
        assert answer.ok and b"inputSchema" in answer.body, answer
        return answer.seconds
    contender.calls_made += 1
    mark = f"case-{contender.calls_made}"
    client = contender.clients[contender.calls_made % len(contender.clients)]
    answer = await client.call(
        contender.tool, **{contender.id_argument: mark, **workload.arguments}
    )
    if workload.refused:
        right = answer.failed and b"authorization_error" in answer.body
    else:
        whole = len(answer.body) >= workload.least_bytes()
        right = answer.ok and whole and f"{mark} ".encode() in answer.body
    assert right, f"{contender.name} answered {answer.head!r} {answer.body[:500]!r}"
    return answer.seconds


async def hurry(
    contender: Contender, workload: Workload, seconds: float, connections: int = CONNECTIONS
) -> tuple[float, float]:
    """Calls as fast as it can. Gives the proxy's CPU microseconds a call, and calls a second."""

    async def connection() -> int:
        done = 0
        while time.monotonic() < began + seconds:
            await ask(contender, workload)
            done += 1
        return done

    before, began = sum(map(cpu_seconds, contender.pids)), time.monotonic()
    calls = sum(await asyncio.gather(*(connection() for _ in range(connections))))
    cpu = sum(map(cpu_seconds, contender.pids)) - before
    return cpu / calls * 1e6, calls / (time.monotonic() - began)


async def cpu_in_turns(field: list[Contender], workload: Workload) -> list[float]:
    """Each one's median over many short turns, since the machine's speed drifts."""
    turns = [[(await hurry(each, workload, 0.5))[0] for each in field] for _ in range(11)]
    return list(map(median, zip(*turns, strict=True)))


async def measure(contender: Contender, workload: Workload, seconds: float) -> Turn:
    for pid in contender.pids:
        forget_peak(pid)
    cpu_us, per_second = await hurry(contender, workload, seconds)
    peak = sum(memory(pid, "VmHWM") for pid in contender.pids)

    # A slow answer delays no later arrival, so that queueing shows in the tail.
    rate, arrivals, began = min(workload.rate, per_second / 2), [], time.monotonic()
    for number in range(1 + int(rate * seconds)):
        await asyncio.sleep(began + number / rate - time.monotonic())
        arrivals.append(asyncio.create_task(ask(contender, workload)))
    times = await asyncio.gather(*arrivals)
    p50, p99 = percentile(times, 0.5), percentile(times, 0.99)
    return Turn(cpu_us, per_second, p50, p99, peak, len(times))
