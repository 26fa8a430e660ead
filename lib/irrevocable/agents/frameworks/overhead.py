"""What agent systems add to a plain call, from runs of one model on the same prompts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from irrevocable.agents.frameworks.record import RECORD, read_requests
from irrevocable.agents.frameworks.systems import SYSTEMS, find_system
from irrevocable.agents.runs import Run, read_run
from irrevocable.errors import InputError

CONTROL = "Plain call"
MEASURED = ["prompt_tokens", "completion_tokens", "calls", "latency_ms", "cost_usd"]


def read_comparison(folders: Sequence[str | Path]) -> dict[str, Run]:
    """The runs by their system's title, the control first. They may differ in nothing but `framework`."""
    runs: dict[str, Run] = {}
    for run in map(read_run, folders):
        name = run.settings.get("framework") or ""
        title = CONTROL if not name else name if name.startswith("command:") else find_system(name).title
        if title in runs:
            raise InputError(f"this is a second run of {title}; give each system once", run.folder)
        if not run.complete:
            raise InputError("the run is incomplete; run its command again to finish it", run.folder)
        if name and not set(run.replies["case_id"]) <= set(read_requests(run.folder)["case_id"]):
            raise InputError(f"{RECORD} is missing, or lacks some of the run's cases", run.folder)
        runs[title] = run
    if CONTROL not in runs or len(runs) < 2:
        raise InputError("parameter runs needs one run without a framework, as the control, and one or more with.")
    wanted = _conditions(runs[CONTROL])
    for run in runs.values():
        if differing := [name for name, value in _conditions(run).items() if value != wanted[name]]:
            raise InputError(f"differs from the control in {', '.join(differing)}", run.folder)
    order = [CONTROL, *(system.title for system in SYSTEMS.values()), *runs]
    return {title: runs[title] for title in order if title in runs}


def per_case(runs: Mapping[str, Run]) -> pd.DataFrame:
    """A row for each system and case: what a reply used, over all its requests, averaged over the samples.

    `added_tokens` is prompt tokens beyond the control's. `own_ms` is the time not spent waiting for the model.
    """
    tables = {title: run.replies.groupby("case_id", sort=False)[MEASURED].mean() for title, run in runs.items()}
    for title, table in tables.items():
        table["added_tokens"] = table["prompt_tokens"] - tables[CONTROL]["prompt_tokens"]
        table["own_ms"] = table["latency_ms"] - _waiting_ms(runs[title])
    return pd.concat(tables, names=["system"]).reset_index()


def summarise(cases: pd.DataFrame) -> pd.DataFrame:
    """A row for each system: means of tokens, calls and cost, and medians of time, which leave start-up out."""
    groups = cases.groupby("system", sort=False)
    table = groups[["prompt_tokens", "added_tokens", "completion_tokens", "calls", "cost_usd"]].mean()
    tokens = table["prompt_tokens"] + table["completion_tokens"]
    return table.assign(
        times_tokens=tokens / tokens[CONTROL],
        median_s=groups["latency_ms"].median() / 1000,
        own_median_s=groups["own_ms"].median() / 1000,
        own_longest_s=groups["own_ms"].max() / 1000,
    )


def evidence(runs: Mapping[str, Run]) -> pd.DataFrame:
    """What the proxy saw of each system, in counts of requests."""
    rows = {}
    for title, run in runs.items():
        if title != CONTROL:
            requests = read_requests(run.folder)
            sent = requests[requests["status"] != "refused"]
            rows[title] = {
                "package": ", ".join(sent["system"].dropna().unique()),
                "requests": len(sent),
                "signed": int(sent["signed"].eq(True).sum()),
                "offering tools": sum(map(bool, sent["tools"])),
                "streamed": int(sent["streamed"].sum()),
                "retries": int(sent["retries"].sum()),
                "refused": len(requests) - len(sent),
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("system")


def _conditions(run: Run) -> dict[str, object]:
    settings = {name: run.settings.get(name) for name in ("agent", "temperature", "max_tokens")}
    return settings | {"prompts": run.manifest.prompt_sha256, "k": run.k}


def _waiting_ms(run: Run) -> pd.Series:
    """Each case's mean wait for the model, over the conversations that ended in a stored reply."""
    requests = read_requests(run.folder)
    broken = requests.loc[requests["status"] == "failed", "conversation"]
    kept = requests[(requests["status"] == "answered") & ~requests["conversation"].isin(broken)]
    waits = kept.groupby(["case_id", "conversation"], sort=False)["latency_ms"].sum()
    return waits.groupby("case_id").tail(run.k).groupby("case_id").mean()
