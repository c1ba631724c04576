"""Takes the store away under a load of writes. Times the refusals, and the return to service."""

import argparse
import asyncio
import contextlib
import itertools
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from client import Answer, percentile
from database import Postgres
from journal import reconcile
from processes import Stage, stage
from project import Json, Project, binding

WORKERS, OUTAGE_SECONDS = 8, 8
# The project's settings, and the fault, which lasts for a `with` block.
Setting = tuple[Json, Callable[[], AbstractContextManager[None]]]


def full_disk(scene: Stage) -> Setting:
    disk = scene.mkdir()
    subprocess.check_call(["mount", "-t", "tmpfs", "-o", "size=64m", "none", disk])
    scene.cleanup.callback(subprocess.check_call, ["umount", str(disk)])

    @contextlib.contextmanager
    def fault() -> Iterator[None]:
        with (disk / "filler").open("wb", buffering=0) as filler, contextlib.suppress(OSError):
            while filler.write(bytes(65536)):
                pass
        yield
        (disk / "filler").unlink()

    return {"store": str(disk / "state.db")}, fault


def locked_file(scene: Stage) -> Setting:
    store = scene.mkdir() / "state.db"

    @contextlib.contextmanager
    def fault() -> Iterator[None]:
        with contextlib.closing(sqlite3.connect(store, timeout=60)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            yield

    return {"store": str(store)}, fault


def database_crash(scene: Stage) -> Setting:
    database = Postgres(scene)

    @contextlib.contextmanager
    def fault() -> Iterator[None]:
        database.stop()
        yield
        database.start()

    return {"store": database.url}, fault


FAULTS = {"full-disk": full_disk, "locked-file": locked_file, "database-crash": database_crash}


async def endure(scene: Stage, settings: Json, fault: AbstractContextManager[None]) -> str:
    journal = scene.mkdir() / "journal"
    upstreams = {"remote": {"url": scene.upstream("--journal", journal)}}
    write = binding("write", "external_write", idempotency_required=True, audit_arguments=["id"])
    project = Project(scene, {"upstreams": upstreams, **settings}, [binding("read"), write])
    proxy, refusals, answered = project.serve(), list[Answer](), set[str]()

    async def work(name: int) -> None:
        """Repeats each call until it is served, as an agent would."""
        client = proxy.client()
        for mark in (f"{name}-{number}" for number in itertools.count()):
            while not (answer := await client.call("write", id=mark, wait_ms=5)).ok:
                assert answer.failed, answer
                refusals.append(answer)
                await asyncio.sleep(0.05)
            answered.add(mark)

    def break_and_mend() -> float:
        with fault:
            time.sleep(OUTAGE_SECONDS)
        return time.monotonic()

    workers = asyncio.gather(*map(work, range(WORKERS)))
    await asyncio.sleep(1)
    mended = await asyncio.to_thread(break_and_mend)
    await proxy.until_served("read")
    resumed = time.monotonic() - mended
    await asyncio.sleep(2)
    assert not workers.done(), workers.result()

    proxy.process.terminate()
    began = time.monotonic()
    with contextlib.suppress(OSError):
        await workers
    assert await asyncio.to_thread(proxy.process.wait) == 0
    drained = time.monotonic() - began
    times = [answer.seconds for answer in refusals]
    assert times, "the fault refused no call"
    return (
        f"{len(times)} refusals, median {percentile(times, 0.5):.0f} ms, longest "
        f"{max(times) * 1000:.0f} ms; served again after {resumed * 1000:.0f} ms; SIGTERM took "
        f"{drained * 1000:.0f} ms; {reconcile(project, journal, answered)}"
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FAULTS, help="full-disk needs the right to mount")
    name = parser.parse_args().only
    if name:
        with stage() as scene:
            settings, fault = FAULTS[name](scene)
            print(f"{name}: {await endure(scene, settings, fault())}")
        return
    for name in FAULTS:
        # In a namespace of its own, anyone may mount a small disk.
        wrapper = ["unshare", "--map-root-user", "--mount"] if name == "full-disk" else []
        subprocess.check_call([*wrapper, sys.executable, __file__, "--only", name])


if __name__ == "__main__":
    asyncio.run(main())
