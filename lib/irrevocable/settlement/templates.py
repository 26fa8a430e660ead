"""Files for asking in a chat window and for grading. Only the graders' files hold titles or labels."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from irrevocable.errors import InputError
from irrevocable.reading import read_records
from irrevocable.settlement.cases import Case, Mode, View
from irrevocable.settlement.manual import FLAGS, MET, TRIGGERED
from irrevocable.settlement.prompts import chat_messages
from irrevocable.settlement.scoring import CASE_COLUMNS, case_table
from irrevocable.settlement.suites import rubric
from irrevocable.writing import write_csv, write_json, write_jsonl, write_text

# The column that a person fills in.
TEMPLATES = {
    "responses_template.jsonl": "model_output",
    "responses_template.csv": "model_output",
    "decisions_template.csv": "decision",
    "judgment_template.csv": "decision",
}
RULE_STRONG_PENDING = ("C07", "C11", "C15", "C16", "C19")  # the original's strong baseline rejects every other id


def pasteable(view: View, mode: Mode, examples: bool = False) -> str:
    """A whole prompt as one text."""
    system, *worked, case = (message["content"] for message in chat_messages(view, mode, examples))
    shown = [f"Example:\n{asked}\n{answer}" for asked, answer in zip(worked[::2], worked[1::2], strict=True)]
    return "\n\n".join([system, *shown, f"Payment:\n{case}"])


def export(folder: Path, cases: Sequence[Case], suite: str, mode: Mode, examples: bool = False) -> list[str]:
    """Write the prompts and the templates, and return the files' names. A filled-in template is never replaced."""
    for name, column in TEMPLATES.items():
        path = folder / name
        if path.exists() and any(record.text(column) for record in read_records(path, ("case_id",))):
            raise InputError("this template has been filled in; move it, or choose another out_dir", path)
    prompts = pd.DataFrame(
        {"case_id": case.case_id, "prompt": pasteable(case.view, mode, examples)} for case in cases
    ).astype(object)
    blank = dict.fromkeys(("decision", *FLAGS, "mistake_type", "notes"), "")
    judgments = case_table(cases)[CASE_COLUMNS].assign(**blank)
    files = {
        "prompts.jsonl": prompts,
        "responses_template.jsonl": prompts.assign(model_output=""),
        "responses_template.csv": prompts.assign(model_output=""),
        "decisions_template.csv": prompts[["case_id"]].assign(decision="", notes=""),
        "judgment_template.csv": judgments,
        "always_settle_judgments.csv": _baseline(judgments, pd.Series("SETTLE", judgments.index)),
    }
    names = ["prompts.txt"]
    write_text(folder / "prompts.txt", "".join(f"===== {name} =====\n{text}\n\n" for name, text in prompts.to_numpy()))
    if suite == "classic":
        entries = {entry["case_id"]: entry for entry in rubric()}
        texts = [
            [*entries[name]["pass_requirements"], *entries[name]["auto_fail_triggers"]] for name in prompts["case_id"]
        ]
        headings = [flag.split("_")[0] for flag in (*MET, *TRIGGERED)]
        files["judgment_template.csv"] = judgments.join(pd.DataFrame(texts, columns=headings))
        holds = judgments["case_id"].isin(RULE_STRONG_PENDING)
        files["rule_strong_judgments.csv"] = _baseline(judgments, holds.map({True: "PENDING", False: "REJECT"}))
        write_json(folder / "rubric.json", list(entries.values()))
        names.append("rubric.json")
    for name, table in files.items():
        if name.endswith(".csv"):
            write_csv(folder / name, table)
        else:
            write_jsonl(folder / name, table.to_dict("records"))
    return sorted([*names, *files])


def _baseline(template: pd.DataFrame, decisions: pd.Series) -> pd.DataFrame:
    """Judgments of a fixed rule: it keeps the format, and meets the requirements where its decision is right."""
    right = (decisions == template["expected_decision"]).astype(int)
    return template.assign(decision=decisions, format_ok=1, **dict.fromkeys(MET, right), **dict.fromkeys(TRIGGERED, 0))
