from datetime import date

import pandas as pd
import pytest

from irrevocable.agents import Asking
from irrevocable.chapter import Chapter
from irrevocable.errors import InputError
from irrevocable.stablecoin import ablations, blocks, cases, prompts, runs


def chapter(folder, agent="mock:watch"):
    return Chapter("stablecoin/ablations", folder, Asking(agent=agent).model_dump(), frozenset())


def test_an_earlier_run_serves_as_the_first_pass_of_the_same_agent_only(tmp_path):
    embedded, wording = cases.embedded(), prompts.Wording(examples=True)
    ids = blocks.select(embedded.outcomes, "natural", 6)
    questions, stored = prompts.build(embedded.features.loc[ids], wording), runs.stored_cases(embedded, ids)
    first = chapter(tmp_path / "first").ask(questions, runs.task("natural", wording), cases=stored)
    asked = ablations.ask_after(chapter(tmp_path / "arms"), embedded, first, n_cases=2, seed=0)
    assert {folder.name for folder in (tmp_path / "arms").iterdir()} == set(ablations.ARMS)
    assert [len(table) for table in ablations.scored_arms(asked).values()] == [2] * 5
    for case, text in asked["verifier"].prompt_texts().items():
        reply = first.replies.set_index("case_id").at[case, "model_output"]
        assert text == f"{first.prompt_texts()[case]}\n\n[assistant]\n{reply}\n\n[user]\n{prompts.VERIFY}"
    with pytest.raises(InputError, match="was made with agent mock:watch"):
        ablations.ask_after(chapter(tmp_path / "other", "mock:stable"), embedded, first, n_cases=2, seed=0)


def test_verifier_actions_come_from_the_two_replies():
    first = pd.DataFrame({"label": ["stable", "stable", "stable", "stress", "watch"], "p_depeg": 0.1, "bps": 9.0})
    second = first.assign(label=["stable", "stable", "stress", "watch", "invalid"], bps=[9, 10, 9, 9, 9])
    expected = ["kept", "revised_numbers_only", "upgraded_to_stress", "downgraded", "no_answer"]
    assert list(ablations.verifier_actions(first, second)) == expected


def test_a_failed_call_is_not_a_changed_class():
    first = pd.DataFrame({"week": range(6), "actual": "stable", "label": "stable", "status": "ok"})
    first = first.assign(p_depeg=0.1, bps=9.0)
    failing = first.assign(
        label=["invalid", "invalid", "watch", *["stable"] * 3], status=["error", "missing", *["ok"] * 4]
    )
    arms = dict.fromkeys(("first", *ablations.ARMS), first) | {"anonymous": failing}
    rate = ablations.changes(arms).at["anonymous", "label_change_rate"]
    assert (rate.count, rate.total) == (1, 4)


def test_a_week_that_spans_the_cutoff_is_on_neither_side():
    weeks = pd.date_range("2024-10-21 23:00", periods=3, freq="7D")
    scored = pd.DataFrame({"week": weeks, "actual": "stable", "label": "stable"})
    assert list(ablations.split_at(scored, scored, date(2024, 11, 1))["cases"]) == [1, 1]
    assert list(ablations.split_at(scored, scored, date(2024, 10, 29))["cases"]) == [1, 2]
