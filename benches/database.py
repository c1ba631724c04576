"""A throwaway PostgreSQL server that syncs its commits."""

import contextlib
import subprocess
import tempfile
from pathlib import Path

from processes import ENVIRONMENT, HERE, Stage, cpu_seconds, descendants

SCRIPT = HERE.parent / "tests/postgres"


class Postgres:
    def __init__(self, stage: Stage) -> None:
        self.folder = stage.cleanup.enter_context(tempfile.TemporaryDirectory())
        self.url = self.start()
        stage.cleanup.callback(self.stop)

    def start(self) -> str:
        env = {**ENVIRONMENT, "TEST_POSTGRES_FSYNC": "on"}
        url = subprocess.check_output([SCRIPT, "start", self.folder], env=env, text=True)
        return f"{url.strip()}/postgres"

    def stop(self) -> None:
        """As a crash would."""
        subprocess.check_call([SCRIPT, "stop", self.folder])

    def psql(self, statement: str) -> list[str]:
        return ["psql", "--no-psqlrc", "-qAt", "--field-separator=\t", self.url, "-c", statement]

    def rows(self, query: str) -> list[list[str]]:
        output = subprocess.check_output(self.psql(query), text=True)
        return [line.split("\t") for line in output.splitlines()]

    def cpu_seconds(self) -> float:
        """Of the processes that are running now."""
        first = int(Path(self.folder, "data/postmaster.pid").read_text().split()[0])
        seconds = 0.0
        for pid in descendants(first):
            with contextlib.suppress(OSError):
                seconds += cpu_seconds(pid)
        return seconds
