"""What a workload turns on in toolbound, and the proof that its calls went through it."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from client import Answer
from issuer import AUDIENCE, PERSON, Issuer
from processes import Stage
from project import Json, Proxy, binding, key
from samples import ADDRESS, CARD, PERSONAL_EVERY, ROW_BYTES
from sign_in import sign_in

# Makes one call that is not measured, given a tool and its arguments.
Probe = Callable[..., Awaitable[Answer]]
HANDLE = re.compile(rb"\[REDACTED:email:[0-9a-f]+\]")
# Arguments for a result that has ADDRESS in it.
CONTACTS = {"rows": ROW_BYTES, "kind": "personal"}


@dataclass
class Files:
    settings: Json
    bindings: list[Json]
    policy: Json


class Feature:
    """By itself, an API key and nothing more."""

    def configure(self, stage: Stage, files: Files) -> None:
        pass

    def bearer(self, proxy: Proxy) -> str:
        return key(0)

    async def begin(self, probe: Probe) -> None:
        """Before the measured calls."""

    def arguments(self, mark: str) -> Json:
        """Of a measured call, beside the workload's."""
        return {}

    def is_shown_by(self, answer: Answer) -> bool:
        """Asked of each measured call."""
        return True

    def is_recorded_in(self, record: Json) -> bool:
        """Asked of each measured call."""
        return True

    async def end(self, probe: Probe) -> None:
        """After the measured calls."""


class Token(Feature):
    """A JWT, straight from an issuer."""

    def configure(self, stage: Stage, files: Files) -> None:
        self.issuer = Issuer(stage)
        files.settings["issuers"] = {"bench": {"url": self.issuer.url, "audience": AUDIENCE}}

    def bearer(self, proxy: Proxy) -> str:
        return self.issuer.token(azp="agent0")

    def is_recorded_in(self, record: Json) -> bool:
        return bool(record["user_id"] == PERSON)


class SignedIn(Token):
    """The proxy's own token, for a person who came through the provider."""

    def configure(self, stage: Stage, files: Files) -> None:
        super().configure(stage, files)
        files.settings["issuers"]["bench"]["claims"] = {"roles": "groups"}
        files.settings["public_url"] = "http://127.0.0.1:${PORT:-1}/mcp"
        files.settings["sign_in"] = {"issuer": "bench", "client_id": AUDIENCE, "caller": "agent0"}

    def bearer(self, proxy: Proxy) -> str:
        self.client_id, token = sign_in(proxy.url.removesuffix("/mcp"))
        return token

    def is_recorded_in(self, record: Json) -> bool:
        return super().is_recorded_in(record) and record["client_id"] == self.client_id


class Labelled(Feature):
    """The run has read untrusted text, so a rule holds each write to an outside address."""

    outside = '!args.to.endsWith("@clinic.org")'

    def configure(self, stage: Stage, files: Files) -> None:
        when = f'"untrusted" in run.labels && {self.outside}'
        rule = {"name": "outside", "tools": ["write"], "when": when, "effect": "require_approval"}
        files.policy["rules"].append(rule)
        files.settings["approval_wait"] = "0s"
        files.bindings.append(binding("fetch", labels=["untrusted"]))

    async def begin(self, probe: Probe) -> None:
        assert not await is_held(probe, "eve@elsewhere.test", "early"), "held with no label"
        assert (await probe("fetch", id="page")).ok

    def arguments(self, mark: str) -> Json:
        return {"to": ADDRESS}

    async def end(self, probe: Probe) -> None:
        assert await is_held(probe, "eve@elsewhere.test", "late"), "the run has no label"


class Vouched(Labelled):
    """The same, where an address is outside unless one of the run's results vouched for it."""

    outside = '!vouched("address", args.to)'

    def configure(self, stage: Stage, files: Files) -> None:
        super().configure(stage, files)
        vouches = {"address": "result.rows.map(row, row.name)"}
        files.bindings.append(binding("contacts", vouches_for=vouches))

    async def begin(self, probe: Probe) -> None:
        await super().begin(probe)
        assert await is_held(probe, ADDRESS, "unvouched"), "passed before anything vouched for it"
        assert (await probe("contacts", id="all", **CONTACTS)).ok


async def is_held(probe: Probe, address: str, case_id: str) -> bool:
    answer = await probe("write", case_id=case_id, to=address)
    assert answer.ok or b"approval_required" in answer.body, answer
    return not answer.ok


class Reversible(Feature):
    """Each result has an address that is new, so each stores a handle."""

    def configure(self, stage: Stage, files: Files) -> None:
        files.policy["redact"]["reversible"] = True

    def arguments(self, mark: str) -> Json:
        return {"to": f"{mark}@clinic.org"}

    def is_shown_by(self, answer: Answer) -> bool:
        return bool(HANDLE.search(answer.body)) and b"@clinic.org" not in answer.body


class Restored(Reversible):
    """Each call sends a handle. The upstream gets the address, and it comes back masked."""

    def configure(self, stage: Stage, files: Files) -> None:
        super().configure(stage, files)
        write = next(each for each in files.bindings if each["internal_tool_name"] == "write")
        write["restore"] = {"to": ["email"]}

    async def begin(self, probe: Probe) -> None:
        [handle] = HANDLE.findall((await probe("read", case_id="all", **CONTACTS)).body)
        self.handle = handle.decode()

    def arguments(self, mark: str) -> Json:
        return {"to": self.handle}

    def is_shown_by(self, answer: Answer) -> bool:
        return f"to {self.handle} ({len(ADDRESS)} characters)".encode() in answer.body

    def is_recorded_in(self, record: Json) -> bool:
        return "restored" in record["flags"]


class Masked(Feature):
    """For 64 KiB of the `personal` rows."""

    values = len(range(0, 65536 // ROW_BYTES, PERSONAL_EVERY))

    async def end(self, probe: Probe) -> None:
        shown = (await probe("read", case_id="all", rows=65536, kind="personal")).body.decode()
        assert shown.count("[REDACTED]") == self.values and ADDRESS not in shown
        assert CARD not in shown

    def is_recorded_in(self, record: Json) -> bool:
        return bool(record["redactions"] == self.values)


class Checked(Feature):
    """The tool `table` is `read` with an output schema, which describes every field of a row."""

    def configure(self, stage: Stage, files: Files) -> None:
        fields: Json = {name: {"type": "string"} for name in ("name", "status")}
        fields |= {"n": {"type": "integer"}, "amount": {"type": "number"}}
        fields["tags"] = {"type": "array", "items": {"type": "string"}}
        row = {"type": "object", "properties": fields, "required": list(fields)}
        rows = {"type": "array", "items": row, "minItems": 1}
        schema = {"type": "object", "properties": {"rows": rows}}
        read = next(each for each in files.bindings if each["internal_tool_name"] == "read")
        files.bindings.append(read | {"internal_tool_name": "table", "output_schema": schema})
        files.policy["rules"][0]["tools"].append("table")

    async def end(self, probe: Probe) -> None:
        assert b"does not match its schema" in (await probe("table", case_id="none", rows=1)).body
