"""Read what a leaderboard compares, by scoring replies again. A stored summary supplies names, never figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from irrevocable.agents import read_run
from irrevocable.agents.runs import CASES, MANIFEST, RESPONSES
from irrevocable.errors import InputError
from irrevocable.reading import read_records
from irrevocable.settlement import manual
from irrevocable.settlement.cases import Case
from irrevocable.settlement.ensemble import ballots, vote
from irrevocable.settlement.parsing import Parser
from irrevocable.settlement.runs import Replies, load_replies, run_folder
from irrevocable.settlement.scoring import score

RAW, BASELINE = "model_raw_output", "synthetic_baseline"


@dataclass(frozen=True)
class Entry:
    """A row of the comparison. It is ranked unless `unranked` says why not; without replies it has no `scored`."""

    run_id: str
    system: str
    suite: str
    mode: str
    run_type: str
    cases: Sequence[Case]
    scored: pd.DataFrame | None
    unranked: str = ""
    cost_usd: float | None = None


def read_entries(paths: Sequence[str | Path], cases: Sequence[Case], suite: str, parser: Parser) -> list[Entry]:
    """The entries of run folders, bare files, and folders of either. What keeps no cases of its own answers `cases`."""
    found = {path.resolve(): path for given in paths for path in _expand(Path(given).expanduser())}
    entries = [entry for path in found.values() for entry in _read(path, cases, suite, parser)]
    names = Counter((entry.suite, entry.system) for entry in entries)
    entries = [replace(e, system=f"{e.system} [{e.run_id}]") if names[e.suite, e.system] > 1 else e for e in entries]
    seen: Counter[tuple[str, str]] = Counter()
    for place, entry in enumerate(entries):  # folders of one name in different places
        seen[entry.suite, entry.system] += 1
        if (count := seen[entry.suite, entry.system]) > 1:
            entries[place] = replace(entry, system=f"{entry.system} {count}")
    return entries


def _expand(path: Path) -> list[Path]:
    def is_run(folder: Path) -> bool:
        names = (MANIFEST, RESPONSES, "judgments.csv", "run_meta.json", "results_summary.json")
        return any((folder / name).is_file() for name in (*names, "ensemble_summary.json"))

    if not path.exists():
        raise InputError("no such file or folder", path)
    if path.is_file() or is_run(path):
        return [run_folder(path) or path]
    found = [
        child
        for child in sorted(path.iterdir())
        if (is_run(child) and (not run_folder(child) or read_run(child).task.get("benchmark") == "settlement"))
        or child.suffix == ".jsonl"
    ]
    if not found:
        raise InputError("holds no settlement run", path)
    return found


def _read(path: Path, cases: Sequence[Case], suite: str, parser: Parser) -> Iterator[Entry]:
    name = path.resolve().name if path.is_dir() else path.stem
    if run_folder(path):
        yield from _from_replies(name, load_replies(path), parser, {})
        return
    claims = manual.stated(path) if path.is_dir() else {}
    if (path / CASES).is_file():
        cases, suite = manual.folder_cases(path, cases), str(claims.get("suite", suite))
    if path.is_dir():
        scored = manual.rescore(path, cases)
        raw = scored is None and (path / RESPONSES).is_file()
    else:
        fields = {key for record in read_records(path, ("case_id",), ("case_id", "decision")) for key in record.fields}
        raw, scored = "model_output" in fields, None
        if not raw:
            judged = "req1_met" in fields
            scored = (
                manual.score_judgment_file(path, cases, True) if judged else manual.score_decision_file(path, cases)
            )
    if raw:
        replies = load_replies(path, cases, suite, repeats=True)
        system = str(claims.get("model") or replies.system)
        yield from _from_replies(
            name, replace(replies, system=system, is_mock=system.startswith("mock")), parser, claims
        )
    else:
        why = "no replies to recompute from" if scored is None else "decisions written down by a person"
        run_type = str(claims.get("run_type", "manual_sample"))
        yield Entry(name, str(claims.get("model") or name), suite, "", run_type, cases, scored, why)


def _from_replies(name: str, replies: Replies, parser: Parser, claims: dict[str, Any]) -> Iterator[Entry]:
    run_type = BASELINE if replies.is_mock else str(claims.get("run_type", RAW))
    reasons = {
        "a mock": replies.is_mock,
        f"marked as {run_type}": run_type != RAW,
        "marked as not valid for the leaderboard": claims.get("valid_for_leaderboard") is False,
        "incomplete": not replies.complete,
    }
    why = next((reason for reason, holds in reasons.items() if holds), "")
    scored = score(replies.asked(), parser) if (replies.table["status"] != "missing").any() else None
    label = replies.label if replies.k == 1 else f"{replies.label}, {replies.k} samples"
    label += "" if replies.complete else " (incomplete)"
    entry = Entry(name, label, replies.suite, replies.mode, run_type, replies.cases, scored, why, replies.cost_usd)
    yield entry
    if scored is not None and replies.k > 1 and replies.complete:
        voted, label = vote(ballots(scored), replies.k), f"{replies.label}, vote of {replies.k}"
        yield replace(entry, system=label, run_type="ensemble_majority_vote", scored=voted, unranked="an ensemble")
