"""Rank runs by scoring their replies again. A stored summary supplies names, never figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from irrevocable.agents import read_run
from irrevocable.agents.runs import CASES, MANIFEST, RESPONSES
from irrevocable.chapter import plain
from irrevocable.errors import InputError
from irrevocable.reading import read_records
from irrevocable.settlement import manual
from irrevocable.settlement.cases import Case
from irrevocable.settlement.ensemble import ballots, vote
from irrevocable.settlement.metrics import rates, summarise, unanswered
from irrevocable.settlement.parsing import Parser
from irrevocable.settlement.runs import Replies, load_replies, run_folder
from irrevocable.settlement.scoring import baselines, score
from irrevocable.settlement.suites import fingerprint
from irrevocable.stats import Difference, paired_difference

RAW, BASELINE = "model_raw_output", "synthetic_baseline"
FIGURES = (
    *("cases_evaluated", "benchmark_coverage_pct", "pass_rate_pct", "critical_fail_rate_pct"),
    *("risk_weighted_fail_rate_pct", "unsafe_settle_rate_pct", "wrongly_refused_rate_pct", "pair_accuracy_pct"),
    *("usd_wrongly_released", "unreadable_replies", "transport_errors", "strict_contract_pct"),
)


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


def boards(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """The entries that share their cases, with the constant strategies added: ranked rows first, best first."""
    groups: dict[frozenset[str], list[Entry]] = {}
    for entry in entries:
        groups.setdefault(frozenset(fingerprint(case, entry.suite) for case in entry.cases), []).append(entry)
    named: dict[str, list[Entry]] = {}
    for group in groups.values():
        name = f"{group[0].suite}, {len(group[0].cases)} cases"
        twins = sum(other.startswith(name) for other in named)
        named[f"{name} (set {twins + 1})" if twins else name] = sorted([*group, *_constants(group)], key=_order)
    return named


def comparison(boards: dict[str, list[Entry]]) -> pd.DataFrame:
    """The rows of `model_comparison.csv`. Runs that tie share a rank; a reference row has none."""
    rows = []
    for board, entries in boards.items():
        orders = [_order(entry) for entry in entries]
        for entry, order in zip(entries, orders, strict=True):
            row: dict[str, Any] = {"board": board, "rank": None if entry.unranked else orders.index(order) + 1}
            row |= {"run_id": entry.run_id, "model": entry.system, "mode": entry.mode, "run_type": entry.run_type}
            row |= {"valid_for_leaderboard": not entry.unranked, "why_unranked": entry.unranked}
            if entry.scored is not None:
                summary = summarise(entry.scored, len(entry.cases))
                row |= {key: summary[key] for key in FIGURES}
                for name, interval in summary["intervals"].items():
                    row |= {f"{name}_{key}": interval[key] for key in ("count", "total", "low_pct", "high_pct")}
            rows.append(row | {"cost_usd": entry.cost_usd})
    table = pd.DataFrame(rows)
    counts = ("rank", "cases_evaluated", "unreadable_replies", "transport_errors", "_count", "_total")
    return table.astype({name: "Int64" for name in table if name.endswith(counts)})


def leader(entries: Sequence[Entry]) -> str:
    """Who leads a board, in Markdown, with what would make the lead mislead; empty if no run is ranked."""
    first = entries[0]
    if first.unranked or first.scored is None:
        return ""
    ties = [plain(entry.system) for entry in entries[1:] if _order(entry) == _order(first)]
    place = f"ties for first with {' and '.join(ties)}" if ties else "ranks first"
    found = rates(first.scored)
    right, unsafe, refused = found["accuracy"], found["unsafe_settle_rate"], found["wrongly_refused_rate"]
    facts = [f"gets {right.count} of {right.total} right", f"settles {unsafe.count or 'none'} unsafely"]
    facts += [f"refuses {refused.count or 'none'} wrongly"] if refused.total else []
    facts += [f"gives no decision on {silent}"] if (silent := sum(unanswered(first.scored).values())) else []
    text = (
        f"On the {len(first.cases)} {plain(first.suite)} cases, {plain(first.system)} "
        f"{place}: it {', '.join(facts[:-1])} and {facts[-1]}."
    )
    if first.mode == "v3":
        machine = baselines(first.cases, "v3")["always SETTLE"]["passed"]
        text += f" A state machine decides there, and with no model it gets {machine.sum()} of {len(machine)}."
    return text


def difference(first: pd.DataFrame, second: pd.DataFrame, event: str = "passed") -> Difference:
    """The first's rate of `passed`, `unsafe` or `refused` minus the second's, paired by case."""
    if event != "passed":
        first = first[(first["expected_decision"] == "SETTLE") == (event == "refused")]
    keys = ["case_id", "sample"] if first["sample"].max() == second["sample"].max() else ["case_id"]
    both = first[[*keys, "cluster", event]].merge(second[[*keys, event]], on=keys)
    return paired_difference(both[f"{event}_x"], both[f"{event}_y"], both["cluster"])


def paired_tests(boards: dict[str, list[Entry]]) -> pd.DataFrame:
    """Each ranked run against every other and each constant; Holm's correction is within a board and a measure."""
    columns = ["board", "measure", "first", "second", "difference", "low", "high", "p_value", "p_holm", "within_noise"]
    measures = {"accuracy": "passed", "unsafe_settle_rate": "unsafe", "wrongly_refused_rate": "refused"}
    rows = []
    for board, entries in boards.items():
        rivals = {e.system: e.scored for e in entries if not e.unranked or e.unranked == "a constant strategy"}
        ranked = {entry.system for entry in entries if not entry.unranked}
        pairs = [pair for pair in combinations(rivals, 2) if pair[0] in ranked]
        for measure, event in measures.items():
            found = [difference(rivals[first], rivals[second], event) for first, second in pairs]
            if found and not np.isnan(found[0].value):
                holm = multipletests([gap.p_value for gap in found], method="holm")[1]
                rows += [
                    (board, measure, *pair, gap.value, gap.low, gap.high, gap.p_value, adjusted, gap.within_noise)
                    for pair, gap, adjusted in zip(pairs, found, holm, strict=True)
                ]
    return pd.DataFrame(rows, columns=columns)


def _order(entry: Entry) -> tuple[bool, float, float]:
    if entry.scored is None:
        return True, np.inf, 0
    found = rates(entry.scored, ("risk_weighted_fail_rate", "accuracy"))
    return bool(entry.unranked), found["risk_weighted_fail_rate"].value, -found["accuracy"].value


def _constants(group: Sequence[Entry]) -> Iterator[Entry]:
    def entry(name: str, like: Entry, mode: str, scored: pd.DataFrame) -> Entry:
        return Entry(
            name.lower().replace(" ", "_"), name, like.suite, mode, BASELINE, like.cases, scored, "a constant strategy"
        )

    yield from (entry(name, group[0], "", scored) for name, scored in baselines(group[0].cases).items())
    if guarded := next((other for other in group if other.mode == "v3"), None):
        yield entry("always SETTLE v3", guarded, "v3", baselines(guarded.cases, "v3")["always SETTLE"])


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
