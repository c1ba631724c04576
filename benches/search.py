"""Times each filter of the record, with a common value, a rare one and none, on both stores."""

import argparse
import contextlib
import itertools
import json
import sqlite3
import time
import urllib.request
from collections.abc import Callable
from statistics import median

from database import Postgres
from processes import Stage, stage
from project import CHILD, Project, binding, caller, key

YEAR_MS, PAGE = 365 * 86_400_000, 1000
# Call `n` of the record, in SQL. One in 100,000 is `rare`, and the tenant `old` left halfway.
RARE = "n % 100000 = 1"
CALL = {
    "caller": f"CASE WHEN {RARE} THEN 'rare' ELSE 'agent' || (n % 97) END",
    "tool": f"CASE WHEN {RARE} THEN 'rare' ELSE 'tool' || (n % 53) END",
    "user_id": f"CASE WHEN {RARE} THEN 'rare' ELSE 'user' || (n % 1009) END",
    "tenant_id": f"CASE WHEN {RARE} THEN 'rare' WHEN n < half THEN 'old' "
    "ELSE 'org' || (n % 19) END",
    "run_id": "'run' || (n / 100)",
    "run_key": "'run_' || (n % 1009)",
    "upstream": f"CASE WHEN {RARE} THEN 'rare' ELSE 'up' || (n % 7) END",
    "rule": f"CASE WHEN {RARE} THEN 'rare' WHEN n % 20 = 1 THEN 'rule' || (n % 3) END",
    "status": "CASE WHEN n % 20 = 1 THEN 'denied' WHEN n % 50 = 2 THEN 'failed' "
    "WHEN n % 100000 = 3 THEN 'unknown' ELSE 'success' END",
    "decision": "CASE WHEN n % 20 = 1 THEN 'denied' ELSE 'allowed' END",
}
FILTERS = [
    *(f"{name}={value}" for name, common in [
        ("caller", "agent7"), ("tool", "tool7"), ("user", "user7"), ("tenant", "org7"),
        ("upstream", "up3"), ("rule", "rule1"),
    ] for value in (common, "rare", "none")),
    "tenant=old", "run=run_7", "run=run777", "run=none",
    "status=success", "status=failed", "status=unknown", "status=approval_required",
    "decision=denied", "decision=approved", "since=200d&until=190d", "since=1h",
    "since=200d&user=user7", "caller=agent7&tool=tool7", "user=rare&status=success",
    "match=part&user=SER77", "match=part&user=none",
]  # fmt: skip


def entries(records: int, written_time: str) -> str:
    """The entries carry no hashes, and their bodies have only the fields that a record needs."""
    step = YEAR_MS // records
    first = int(time.time() * 1000) - step * records
    numbers = (
        f"WITH RECURSIVE few (k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM few WHERE k < 999), "
        f"many (m) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT m + 1000 FROM many "
        f"WHERE m + 1000 < {records})"
    )
    names = ["caller", "user_id", "tenant_id", "run_id", "upstream", "decision"]
    named = " || ".join(f"""'"{name}":"' || {name} || '",'""" for name in names)
    call = f"""'{{"audit_id":"aud_' || (10000000000 + id)
        || '","timestamp":"' || {written_time} || '",'
        || {named} || coalesce('"rule":"' || rule || '",', '') || '"tool_name":"' || tool
        || '","context":{{"run":"' || run_key || '"}},"request_id":"r","shadow":false,'
        || '"policy_revision":"p","input_hash":"i","status":"unknown","attempts":1,"flags":[]}}'"""
    span = "CASE WHEN (id + later) % 1000 = 0 THEN {} END"
    columns = ", ".join(f"{value} AS {name}" for name, value in CALL.items())
    return f"""{numbers} INSERT INTO audit SELECT id + later, 'root', id + later, at,
        CASE later WHEN 0 THEN 'call' ELSE 'update' END, 'aud_' || (10000000000 + id),
        NULL, NULL, NULL,
        CASE later WHEN 0 THEN {call} ELSE '{{"status":"' || status || '","latency_ms":1}}' END,
        'mac', {span.format(f"at - 499 * {step}")}, {span.format("at")}
        FROM (SELECT 2 * n + 1 AS id, {first} + n * {step} AS at, {columns}
            FROM (SELECT m + k AS n, {records // 2} AS half FROM many CROSS JOIN few) numbers) calls
        CROSS JOIN (SELECT 0 AS later UNION ALL SELECT 1) entries"""


def fill(project: Project, database: Postgres | None, records: int) -> None:
    """Makes the secondary indexes after the rows, which is far quicker."""
    project.run("audit", "list")
    with contextlib.ExitStack() as ends:
        run: Callable[[str], list[list[str]]]
        if database:
            run = database.rows
            moment = """to_char(to_timestamp(at / 1000.0) AT TIME ZONE 'UTC',
                'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"""
            indexes = """SELECT indexname, indexdef FROM pg_indexes
                WHERE tablename = 'audit' AND indexname NOT LIKE '%pkey'"""
            before = [f"ALTER TABLE {table} SET UNLOGGED" for table in ("audit", "audit_postings")]
            after = ["ANALYZE"]
        else:
            store = sqlite3.connect(project.store, isolation_level=None)
            ends.callback(store.close)
            run = lambda statement: store.execute(statement).fetchall()  # noqa: E731
            moment = "strftime('%Y-%m-%dT%H:%M:%fZ', at / 1000.0, 'unixepoch')"
            indexes = """SELECT name, sql FROM sqlite_master
                WHERE tbl_name = 'audit' AND type = 'index'"""
            before = ["PRAGMA journal_mode = OFF", "PRAGMA synchronous = OFF"]
            after = ["PRAGMA journal_mode = WAL"]
        found = run(indexes)
        before += ["DELETE FROM audit", *(f"DROP INDEX {name}" for name, _ in found)]
        for statement in [
            *before,
            entries(records, moment),
            *(sql for _, sql in found),
            *after,
        ]:
            run(statement)


def first_page(project: Project, options: str) -> tuple[float, int]:
    """From the command's start to its thousandth record, or its end."""
    began = time.monotonic()
    with project.start("audit", "list", "--json", *options.split()) as listing:
        count = sum(1 for _ in itertools.islice(listing.stdout or [], PAGE))
        taken = time.monotonic() - began
        assert count == PAGE or listing.wait() == 0
        listing.kill()
    return taken, count


def newest_page(url: str, query: str) -> tuple[float, int]:
    request = urllib.request.Request(f"{url}/api/audit?{query}")
    request.add_header("Authorization", f"Bearer {key(1)}")
    began = time.monotonic()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        page = json.load(answer)
    assert len(page["records"]) == 50 or page["older"] is None, f"{query} ran out of time"
    return time.monotonic() - began, len(page["records"])


def cells(measure: Callable[..., tuple[float, int]], *arguments: object) -> str:
    (cold, count), *again = (measure(*arguments) for _ in range(4))
    return f"{count:,} | {median(taken for taken, _ in again) * 1000:.0f} ({cold * 1000:.0f})"


def examine(scene: Stage, database: Postgres | None, records: int) -> None:
    settings = {"upstreams": {"child": CHILD}} | ({"store": database.url} if database else {})
    operators = {"reader": {"permissions": ["read"], "api_keys": caller(1)["agent1"]["api_keys"]}}
    project = Project(scene, settings, [binding("read", upstream="child")], operators=operators)
    project.env["TOOLBOUND_OPERATOR_KEY"] = key(1)
    fill(project, database, records)
    began = time.monotonic()
    project.run("audit", "list", "--caller", "none")
    print(f"the index was made in {time.monotonic() - began:.0f} s\n", flush=True)
    if database:
        # Autovacuum would have done this along the way.
        database.rows("VACUUM ANALYZE")
    url = project.serve().admin_url
    print("| Filter | Records | `/api/audit`, ms | Records | `audit list`, ms |")
    print("|---|--:|--:|--:|--:|")
    for query in FILTERS:
        options = "--" + query.replace("&", " --")
        listed = "|" if "match" in query else cells(first_page, project, options)
        print(f"| `{query}` | {cells(newest_page, url, query)} | {listed} |", flush=True)


def main() -> None:
    parser, stores = argparse.ArgumentParser(description=__doc__), ["embedded", "postgres"]
    parser.add_argument("--records", type=int, default=10_000_000, help="each takes about 1 KB")
    parser.add_argument("--stores", nargs="+", choices=stores, default=stores)
    options = parser.parse_args()
    for store in options.stores:
        print(f"## {store}", flush=True)
        with stage() as scene:
            examine(scene, Postgres(scene) if store == "postgres" else None, options.records)


if __name__ == "__main__":
    main()
