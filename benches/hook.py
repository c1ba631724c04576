"""How long a hook takes, from its start to its exit, in a project with many bindings."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from statistics import median, quantiles

from processes import ENVIRONMENT, HERE, Stage, stage
from project import BINARY, Json, Project

GOAL_MS = 50
HOST_TOOLS = {
    "shell": ("internal_write", {"command": {"command": {"allow": ["pytest", "git status"]}}}),
    "read_file": ("read", {"path": {"paths": {"within": ["{{workspace}}"], "deny": [".env*"]}}}),
    "write_file": ("internal_write", {"path": {"paths": {"within": ["{{workspace}}"]}}}),
    "fetch": ("read", {"url": {"urls": {"hosts": ["*"]}}}),
    "search": ("read", {}),
    "other": ("external_write", {}),
}
RULES = [
    {
        "name": "ask-after-reading",
        "tools": ["fetch", "tool_1*"],
        "when": '"untrusted" in run.labels',
        "effect": "require_approval",
    }
]


def serve(count: int) -> None:
    """A server with this many tools, each with a definition of about 1 KiB, as real ones have."""
    names = ("path", "owner", "title", "body", "branch", "label")
    text = "Says in a sentence or so what is meant, as the tools of a real server do. "
    schema = {
        "type": "object",
        "properties": {name: {"type": "string", "description": text} for name in names},
        "required": ["path"],
    }
    tools = [
        {"name": f"tool_{n}", "description": text * 3, "inputSchema": schema} for n in range(count)
    ]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {}}
    results = {"initialize": hello, "tools/list": {"tools": tools}}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply: Json = {"error": {"code": -32601, "message": "Method not found"}}
            if request["method"] in results:
                reply = {"result": results[request["method"]]}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


def project_with(scene: Stage, count: int) -> Project:
    """Half of the server's bindings have one of 25 `paths` rules, and a quarter a `redact`."""

    def binding(upstream: str, name: str, level: str, constraints: object) -> Json:
        names = {"internal_tool_name": name, "mcp_server_name": upstream, "mcp_tool_name": name}
        terms = {"side_effect_level": level, "allowed_roles": ["agent"], "owner_team": "tools"}
        return names | terms | {"constraints": constraints}

    served = count - len(HOST_TOOLS)
    bindings = [binding("host", name, *terms) for name, terms in HOST_TOOLS.items()]
    for n in range(served):
        deny = [".env*", "*.pem", "**/secrets/**", f"private{n % 25}/*.key"]
        paths = {"path": {"paths": {"within": ["{{workspace}}"], "deny": deny}}}
        entry = binding(
            "big", f"tool_{n}", "read", paths if n % 2 else {"title": {"maxLength": 200}}
        )
        redact = {} if n % 4 else {"redact": {"fields": [f"field{n}"], "detect": ["email"]}}
        bindings.append(entry | redact)
    server = shlex.join([sys.executable, "-B", str(HERE / "hook.py"), "--serve", str(served)])
    big = {"command": "sh", "args": ["-c", f"echo >> starts; exec {server}"]}
    upstreams = {"host": {"hooks": True}, "big": big}
    return Project(scene, {"upstreams": upstreams}, bindings, rules=RULES)


def timed(project: Project, event: Json, expected: str) -> float:
    command = [BINARY, "hook", "claude-code", "--caller", "agent0"]
    event, env = event | {"session_id": "s", "cwd": str(project.folder)}, ENVIRONMENT | project.env
    began = time.perf_counter()
    ended = subprocess.run(
        command,
        input=json.dumps(event),
        env=env,
        cwd=project.folder,
        stdout=subprocess.PIPE,
        text=True,
    )
    taken = time.perf_counter() - began
    assert ended.returncode == 0 and expected in ended.stdout, ended
    assert expected or not ended.stdout, ended
    return taken * 1000


def main(bindings: int, rounds: int) -> None:
    def use(tool: str, **arguments: str) -> Json:
        return {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments}

    def done(event: Json, output: str) -> Json:
        return event | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}}

    read, run = use("Read", file_path="a.py"), use("Bash", command="pytest -q")
    source = "x = compute(1, 2)\n" * 900
    cases = [
        ("a tool that touches nothing", use("TodoWrite"), ""),
        ("before a read", read, ""),
        ("after it, with 16 KiB", done(read, source), ""),
        ("before a command (synced)", run, ""),
        ("after it, with a secret", done(run, source + "password=hunter2"), "[REDACTED]"),
        ("a refused command", use("Bash", command="curl example.com"), "deny"),
    ]
    with stage() as scene:
        project = project_with(scene, bindings)
        starts = (project.folder / "starts").read_text()
        times = [[timed(project, *case[1:]) for case in cases] for _ in range(rounds)]
        assert (project.folder / "starts").read_text() == starts, "a hook started an upstream"
        statuses = [record["status"] for record in project.records()]
        assert statuses == ["success", "success", "denied"] * rounds
    print(f"{bindings} bindings, {rounds} rounds, {os.cpu_count()} cores; no upstream was started")
    print(f"{'event':30} {'p50 ms':>7} {'p95 ms':>7}")
    columns = list(zip(*times, strict=True))
    for (name, *_), taken in zip(cases, columns, strict=True):
        print(f"{name:30} {median(taken):7.1f} {quantiles(taken, n=20)[-1]:7.1f}")
    if max(map(median, columns)) >= GOAL_MS:
        sys.exit(f"a median is not under {GOAL_MS} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bindings", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    serve(options.serve) if options.serve else main(options.bindings, options.rounds)
