"""Kills the proxy at random moments under load, then holds the record against the upstream."""

import argparse
import asyncio
import contextlib
import itertools
import random

from database import Postgres
from journal import reconcile
from processes import Stage, stage
from project import Project, Proxy, binding

WORKERS = 8


async def work(proxy: Proxy, name: str, unanswered: list[str], answered: set[str]) -> None:
    """Repeats the calls that the last crash cut off, as an agent would, then makes new ones."""
    client = proxy.client()
    fresh = (f"{name}-{number}" for number in itertools.count())
    with contextlib.suppress(OSError):
        while True:
            mark = unanswered.pop() if unanswered else next(fresh)
            try:
                answer = await client.call("write", id=mark, wait_ms=2)
            except OSError:
                unanswered.append(mark)
                raise
            if answer.ok:
                assert mark.encode() in answer.body, answer
                answered.add(mark)


async def crash(scene: Stage, store: dict[str, str], rounds: int, seed: int) -> str:
    journal, moments = scene.mkdir() / "journal", random.Random(seed)
    url = scene.upstream("--journal", journal)
    # A repeat of a cut-off call waits until its first proxy has been silent for four seconds.
    write = binding("write", "external_write", idempotency_required=True, timeout_seconds=1)
    bindings = [binding("read"), write | {"audit_arguments": ["id"]}]
    project = Project(scene, {"upstreams": {"remote": {"url": url}}, **store}, bindings)
    unanswered: list[list[str]] = [[] for _ in range(WORKERS)]
    answered: set[str] = set()
    for turn in range(rounds):
        proxy = project.serve()
        await proxy.until_served("read")
        async with asyncio.TaskGroup() as workers:
            for number in range(WORKERS):
                # Half of them only make new calls, so that there is always load.
                backlog = unanswered[number] if number % 2 else []
                workers.create_task(work(proxy, f"{turn}-{number}", backlog, answered))
            await asyncio.sleep(moments.uniform(0.02, 0.3))
            proxy.process.kill()
        proxy.process.wait()

    return f"{rounds} kills, {reconcile(project, journal, answered)}"


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with stage() as scene:
        print("embedded:", await crash(scene, {}, options.rounds, options.seed), flush=True)
        store = {"store": Postgres(scene).url}
        print("PostgreSQL:", await crash(scene, store, options.rounds, options.seed))


if __name__ == "__main__":
    asyncio.run(main())
