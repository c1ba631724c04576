"""What is asked of each contender."""

from dataclasses import dataclass, field, replace

from features import (
    Checked,
    Feature,
    Labelled,
    Masked,
    Restored,
    Reversible,
    SignedIn,
    Token,
    Vouched,
)

KIB = 1024


@dataclass(frozen=True)
class Workload:
    name: str
    # toolbound's binding. None is `tools/list`.
    tool: str | None = "read"
    arguments: dict[str, int | str] = field(default_factory=dict)
    # Calls a second while latency is measured, or half of what the contender can do if less.
    rate: int = 500
    # How long they arrive for in one turn.
    paced_seconds: float = 0.8
    # Only toolbound can do it, so the others are measured on the small read instead.
    governed: bool = False
    feature: type[Feature] = Feature
    tls: bool = False
    refused: bool = False
    bindings: int = 10
    replicas: int = 0

    def least_bytes(self) -> int:
        return sum(int(self.arguments.get(form, 0)) for form in ("text", "rows")) * 9 // 10


def large(name: str, rate: int, feature: type[Feature] = Feature, **asked: int | str) -> Workload:
    return Workload(name, arguments=asked, rate=rate, paced_seconds=0.5, feature=feature)


SMALL = Workload("small", paced_seconds=2)
WRITE = Workload("write", "write", paced_seconds=2, governed=True)
LIST = Workload("list", None)
MANY_BINDINGS = Workload("bindings-5000", bindings=5000, governed=True)
WORKLOADS = [
    SMALL,
    WRITE,
    Workload("labelled", "write", feature=Labelled, governed=True),
    Workload("vouched", "write", feature=Vouched, governed=True),
    Workload("reversible", feature=Reversible, governed=True),
    Workload("restored", "write", feature=Restored, governed=True),
    Workload("jwt", feature=Token, governed=True),
    Workload("signed-in", feature=SignedIn, governed=True),
    Workload("tls", tls=True),
    Workload("refusal", arguments={"wait_ms": -1}, refused=True, governed=True),
    large("text-64k", 100, text=64 * KIB),
    large("prose-64k", 100, text=64 * KIB, kind="prose"),
    large("code-64k", 100, text=64 * KIB, kind="code"),
    large("text-640k", 20, text=640 * KIB),
    large("rows-64k", 50, rows=64 * KIB),
    large("rows-masked-64k", 50, Masked, rows=64 * KIB, kind="personal"),
    replace(large("rows-schema-64k", 50, Checked, rows=64 * KIB), tool="table"),
    large("rows-640k", 10, rows=640 * KIB),
    Workload("stdio", "local", governed=True),
    LIST,
    MANY_BINDINGS,
    Workload("postgres-1", replicas=1, governed=True),
    Workload("postgres-2", replicas=2, governed=True),
]
