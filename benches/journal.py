"""Holds what an upstream ran against the record."""

from collections import Counter
from pathlib import Path

from project import Project


def reconcile(project: Project, journal: Path, answered: set[str]) -> str:
    """For calls to `write`, whose binding keeps `id` in the record."""
    ran = Counter(mark for mark in journal.read_text().split() if mark != "probe")
    recorded: dict[str, set[str]] = {"success": set(), "unknown": set()}
    for record in project.records():
        if record["tool_name"] == "write" and record["status"] in recorded:
            recorded[record["status"]].add(record["arguments"]["id"])
    assert answered, "no call was served"
    assert not (twice := [mark for mark in ran if ran[mark] > 1]), f"ran twice: {twice}"
    assert not (lost := set(ran).difference(*recorded.values())), f"ran with no record: {lost}"
    assert not (lost := answered - recorded["success"]), f"answered with no outcome: {lost}"
    assert not (false := recorded["success"] - set(ran)), f"recorded and never ran: {false}"
    project.run("audit", "verify")
    return (
        f"{len(ran)} writes ran, none twice and each on the record; "
        f"{len(recorded['unknown'])} read `unknown`, of which "
        f"{len(recorded['unknown'] & set(ran))} ran; the chain verifies"
    )
