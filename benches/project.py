"""A toolbound project and its proxies. TOOLBOUND_BIN names the program."""

import asyncio
import hashlib
import json
import os
import secrets
import subprocess
import sys
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from client import Client
from processes import ENVIRONMENT, HERE, PATIENCE, Stage, free_port

BINARY = os.path.abspath(os.environ.get("TOOLBOUND_BIN", HERE / "../target/release/toolbound"))
CHILD = {"command": sys.executable, "args": ["-B", str(HERE / "upstream.py")]}
Json = dict[str, Any]


def key(number: int) -> str:
    return f"bench-key-of-agent{number}"


def caller(number: int, role: str = "agent") -> Json:
    hashed = "sha256:" + hashlib.sha256(key(number).encode()).hexdigest()
    return {f"agent{number}": {"max_tier": "mutating", "roles": [role], "api_keys": [hashed]}}


def binding(name: str, level: str = "read", upstream: str = "remote", **more: object) -> Json:
    return {
        "internal_tool_name": name,
        "mcp_server_name": upstream,
        "mcp_tool_name": "work",
        "side_effect_level": level,
        "allowed_roles": ["agent"],
        **more,
    }


@dataclass
class Proxy:
    process: subprocess.Popen[bytes]
    url: str
    admin_url: str

    def client(self, number: int = 0) -> Client:
        return Client(self.url, key(number))

    async def until_served(self, tool: str) -> None:
        client = self.client()
        async with asyncio.timeout(PATIENCE):
            while not (await client.call(tool, id="probe")).ok:
                await asyncio.sleep(0.01)
        client.hang_up()


class Project:
    def __init__(
        self, stage: Stage, settings: Json, bindings: list[Json], callers: int = 1, **policy: object
    ) -> None:
        self.stage, self.folder = stage, stage.mkdir()
        self.store = self.folder / ".toolbound/state.db"
        self.env = {
            "TOOLBOUND_CONFIG": str(self.folder / "toolbound.yaml"),
            "TOOLBOUND_STORE_KEY": secrets.token_hex(32),
        }
        entries = dict(ChainMap(*map(caller, range(callers))))
        self.configure(settings)
        self.write("policies/main.yaml", {"callers": entries, **policy})
        self.write("bindings/main.yaml", {"bindings": bindings})
        self.run("pin")

    def configure(self, settings: Json) -> None:
        listeners = {"listen": "127.0.0.1:${PORT:-1}", "admin_listen": "127.0.0.1:${ADMIN:-2}"}
        self.write("toolbound.yaml", listeners | settings)

    def write(self, name: str, content: Json) -> None:
        path, draft = self.folder / name, self.folder / "draft"
        path.parent.mkdir(exist_ok=True)
        draft.write_text(json.dumps(content, indent=1))
        draft.replace(path)

    def start(self, *arguments: str, stderr: int | None = None) -> subprocess.Popen[str]:
        env, out = ENVIRONMENT | self.env, subprocess.PIPE
        return subprocess.Popen([BINARY, *arguments], env=env, stdout=out, stderr=stderr, text=True)

    def run(self, *arguments: str) -> str:
        process = self.start(*arguments, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        assert process.returncode == 0, f"{arguments}: {output}{errors}"
        return output

    def records(self) -> Iterator[Json]:
        with self.start("audit", "list", "--json") as listing:
            yield from map(json.loads, listing.stdout or [])
        assert listing.returncode == 0, "the audit could not be listed"

    def serve(self) -> Proxy:
        port, admin = free_port(), free_port()
        env = self.env | {"PORT": str(port), "ADMIN": str(admin)}
        process = self.stage.serve(port, BINARY, "serve", env=env)
        return Proxy(process, f"http://127.0.0.1:{port}/mcp", f"http://127.0.0.1:{admin}")
