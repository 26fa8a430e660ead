"""Change one thing about the protocol, ask again, and compare with the first pass on the same cases."""

from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import date

import pandas as pd

from irrevocable import stats
from irrevocable.agents import Prompt, Run
from irrevocable.agents.runs import NO_REPLY
from irrevocable.chapter import Chapter
from irrevocable.errors import InputError
from irrevocable.stablecoin import blocks, metrics, prompts, runs
from irrevocable.stablecoin.cases import Cases
from irrevocable.stablecoin.prompts import Wording

ARMS = ("rerun", "verifier", "anonymous", "risk_sensitive")
RECORDED_ARMS = runs.RECORDED / "360m-ablations"
EFFORT = ["latency_s", "prompt_tokens", "completion_tokens", "cost_usd"]


def recorded() -> dict[str, Run]:
    """The arms that come with the book."""
    return {"first": runs.read(runs.BOOK_RUN)} | {arm: runs.read(RECORDED_ARMS / arm) for arm in ARMS}


def ask_after(chapter: Chapter, cases: Cases, first: Run, n_cases: int | None, seed: int) -> dict[str, Run]:
    """Ask the arms on a sample of an earlier run's cases, in its wording."""
    if clash := sorted(chapter.changed & {"block", *(item.name for item in fields(Wording))}):
        raise InputError(f"parameter {clash[0]} is taken from the run in first; leave it out.")
    wording = Wording(**{item.name: first.task[item.name] for item in fields(Wording)})
    ids = blocks.select(runs.outcomes(first), "extended", n_cases, seed)
    if not ids.isin(cases.features.index).all():
        raise InputError("has cases that these prices lack; set the same prices", first.folder)
    return ask(chapter, cases, ids, first.task["block"], wording, first)


def ask(
    chapter: Chapter, cases: Cases, ids: pd.Index, block: str, wording: Wording, first: Run | None = None
) -> dict[str, Run]:
    """Ask each arm into a folder of its own, and the first pass too unless it is given. They share the budget."""
    wordings = dict.fromkeys(("first", "rerun", "verifier"), wording)
    wordings |= {
        "anonymous": replace(wording, anonymous=True),
        "risk_sensitive": replace(wording, prompt="risk_sensitive"),
    }
    questions = {arm: prompts.build(cases.features.loc[ids], variant, cases.bars) for arm, variant in wordings.items()}
    asked = {"first": first} if first else {}
    to_ask = [arm for arm in wordings if arm not in asked]
    if first:
        _check_same_protocol(first, questions["first"], chapter)
    if chapter.values.get("dry_run"):  # one estimate for all arms; it ends the notebook
        chapter.ask([replace(one, case_id=f"{arm} {one.case_id}") for arm in to_ask for one in questions[arm]], {})
    if budget := chapter.values.get("budget_usd"):
        chapter = replace(chapter, values=chapter.values | {"budget_usd": budget / len(to_ask)})
    for arm in to_ask:
        if arm == "verifier":
            if not asked["first"].complete:
                raise InputError(
                    "the first pass is incomplete; run the same command to finish it", asked["first"].folder
                )
            questions[arm] = prompts.second_pass(questions[arm], asked["first"], wording)
        task = runs.task(block, wordings[arm], verified=arm == "verifier")
        asked[arm] = chapter.ask(questions[arm], task, cases=runs.stored_cases(cases, ids), folder=arm)
    return asked


def scored_arms(asked: Mapping[str, Run]) -> dict[str, pd.DataFrame]:
    """Each arm's scored table on the cases that all share. The verifier's effort is that of both its passes."""
    tables = {arm: runs.scored(run) for arm, run in asked.items()}
    tables = {arm: table.loc[tables["rerun"].index] for arm, table in tables.items()}
    tables["verifier"][EFFORT] += tables["first"][EFFORT]
    return tables


def changes(arms: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """How far each arm's answers moved from the first pass, and how much more than a plain rerun's did.

    A call that failed is no change of mind, so the cases compared are those with a reply in every arm.
    """
    replied = pd.concat([~arm["status"].isin(NO_REPLY) for arm in arms.values()], axis=1).all(axis=1)
    arms = {name: arm[replied] for name, arm in arms.items()}
    first, weeks = arms["first"], arms["first"]["week"]
    moved = {arm: arms[arm]["label"] != first["label"] for arm in ARMS}
    rows = [
        {
            "arm": arm,
            "label_change_rate": stats.clustered_rate(moved[arm], weeks),
            "beyond_rerun": None if arm == "rerun" else stats.paired_difference(moved[arm], moved["rerun"], weeks),
            "mean_p_depeg_abs_diff": (arms[arm]["p_depeg"] - first["p_depeg"]).abs().mean(),
            "mean_predicted_bps_abs_diff": (arms[arm]["bps"] - first["bps"]).abs().mean(),
            "macro_f1_change": metrics.macro_f1(arms[arm], first),
        }
        for arm in ARMS
    ]
    return pd.DataFrame(rows).set_index("arm")


def verifier_actions(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """What the second pass did to each forecast, read from the two replies and not from the agent's own account."""
    before, after = (table["label"].map({"stable": 0, "watch": 1, "stress": 2}) for table in (first, second))
    actions = [
        (before.isna() | after.isna(), "no_answer"),
        (after > before, "upgraded_to_" + second["label"]),
        (after < before, "downgraded"),
        ((first[["p_depeg", "bps"]] != second[["p_depeg", "bps"]]).any(axis=1), "revised_numbers_only"),
    ]
    return pd.Series("kept", first.index, name="action").case_when(actions)


def split_at(scored: pd.DataFrame, control: pd.DataFrame, cutoff: date) -> pd.DataFrame:
    """Macro-F1 on weeks that ended before a training cutoff and on weeks after it, beside a rule that has no memory.

    A week that spans the cutoff is on neither side.
    """
    start = scored["week"] + pd.Timedelta(hours=1)
    sides = {"before": start + pd.Timedelta(days=7) <= pd.Timestamp(cutoff), "after": start >= pd.Timestamp(cutoff)}
    rows = [
        {
            "period": period,
            "cases": int(inside.sum()),
            "stress": int((scored.loc[inside, "actual"] == "stress").sum()),
            "agent": metrics.macro_f1(scored[inside]),
            "last_week": metrics.macro_f1(control[inside]),
            "lead": metrics.macro_f1(scored[inside], control[inside]),
        }
        for period, inside in sides.items()
    ]
    return pd.DataFrame(rows).set_index("period")


def _check_same_protocol(first: Run, questions: list[Prompt], chapter: Chapter) -> None:
    for name in ("agent", "framework", "temperature", "max_tokens"):
        if first.settings.get(name) != chapter.values.get(name):
            raise InputError(f"was made with {name} {first.settings.get(name)}; set the same here", first.folder)
    texts = first.prompt_texts()
    for question in questions:
        if not all(message["content"] in texts.get(question.case_id, "") for message in question.messages):
            raise InputError(f"has another prompt for {question.case_id}, or none; set the same prices", first.folder)
    if first.task["prompt"] != "neutral" or first.task["anonymous"] or first.task["verified"]:
        raise InputError("the first pass must be a plain run with the neutral prompt", first.folder)
