"""A year of audit entries under a store's own key, made far faster than calls could make them."""

import base64
import hmac
import json
import random
import subprocess
import time
from collections.abc import Iterator

from processes import HERE

YEAR_MS, SPAN = 365 * 86_400_000, 1000
CALLERS, TOOLS = 100, 50
Row = tuple[int | str | None, ...]
# Python has no AES of its own.
UNSEAL = """
import sys
from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV
key, sealed = map(bytes.fromhex, sys.stdin.read().split())
print(AESGCMSIV(key).decrypt(sealed[-12:], sealed[:-12], b"inner key").decode())
"""


def hashing_key(outer: str, sealed_inner: str) -> bytes:
    sealing = hmac.digest(bytes.fromhex(outer), b"seal", "sha256")
    given = f"{sealing.hex()} {base64.urlsafe_b64decode(sealed_inner + '==').hex()}"
    python = HERE.parent / "target/bench/cryptography/bin/python"
    inner = subprocess.check_output([python, "-c", UNSEAL], input=given, text=True)
    return hmac.digest(bytes.fromhex(inner), b"hash", "sha256")


def entries(key: bytes, records: int, bodies: list[str]) -> Iterator[Row]:
    """`bodies` are those of a real call, its outcome and a refusal. One call in 20 is refused, and
    one in 100,000 is by the caller `rare` to the tool `rare`."""
    fields = {"audit_id": "%s", "timestamp": "%s", "caller": "%s", "tool_name": "%s"}
    allowed, denied = (compact(json.loads(bodies[place]) | fields) for place in (0, 2))
    choose, first = random.Random(1).randrange, int(time.time() * 1000) - YEAR_MS
    seq, mac, earliest = 0, "", first
    for number in range(records):
        at = first + YEAR_MS * number // records
        caller, tool = f"agent{choose(CALLERS)}", f"tool{choose(TOOLS)}"
        if number % 100_000 == 0:
            caller = tool = "rare"
        audit_id, decision = f"aud_{at:012x}{number:020x}", "allowed" if choose(20) else "denied"
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at // 1000)) + f".{at % 1000:03}Z"
        body = (allowed if decision == "allowed" else denied) % (audit_id, moment, caller, tool)
        call = ("call", (caller, tool, decision), f'"{caller}","{tool}","{decision}"', body)
        update = ("update", (None, None, None), "null,null,null", bodies[1])
        for kind, columns, named, body in (call, update) if decision == "allowed" else (call,):
            seq += 1
            earliest = at if seq % SPAN == 1 else earliest
            span = (earliest, at) if seq % SPAN == 0 else (None, None)
            covered = f"[{named},{compact(span) if span[0] else 'null'}]"
            parts = ("audit", mac, "root", f"{seq} {at}", kind, audit_id, covered, body)
            framed = b"".join([len(part).to_bytes(8) + part.encode() for part in parts])
            mac = hmac.digest(key, framed, "sha256").hex()
            yield (seq, "root", seq, at, kind, audit_id, *columns, body, mac, *span)


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
