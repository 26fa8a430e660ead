from dataclasses import replace

import pandas as pd
import pytest

from irrevocable.paths import ROOT
from irrevocable.settlement import metrics, scoring
from irrevocable.settlement.cases import View
from irrevocable.settlement.evidence.shortcuts import separation, shortcuts
from irrevocable.settlement.evidence.suite import generate


def score(train, test):
    return {name: scoring.score_decisions(test, words) for name, words in shortcuts(train, test).items()}


@pytest.fixture(scope="module")
def scored():
    return score(generate(960, 11), generate(480, 12))


def pair_accuracy(table):
    return metrics.rates(table)["pair_accuracy"].value


def test_constants_and_length_get_almost_no_pair(scored):
    assert [pair_accuracy(scored[f"always {word}"]) for word in ("SETTLE", "REJECT", "PENDING")] == [0, 0, 0]
    assert pair_accuracy(scored["rule on length"]) < 0.05


def test_ids_and_order_say_nothing(scored):
    assert separation(scored["rule on id"]).within_noise
    assert separation(scored["rule on position"]).within_noise


def test_learned_classifiers_fail_most_pairs(scored):
    assert pair_accuracy(scored["classifier on shape"]) < 0.2
    assert pair_accuracy(scored["classifier on words"]) < 0.3


def test_the_shortcuts_would_find_a_planted_cue():
    def with_cue(case):
        evidence = case.view.evidence
        note = "fine " * 200 if case.label == "SETTLE" else ""
        return replace(case, view=View(evidence=evidence | {"webhook": evidence["webhook"] | {"note": note}}))

    found = score(*([with_cue(case) for case in generate(100, seed)] for seed in (1, 2)))
    for name in ("rule on length", "classifier on shape", "classifier on words"):
        assert separation(found[name]).value > 0.95


def test_the_chapter_takes_a_users_family(run_notebook):
    family = f"{ROOT / 'examples' / 'my_family.py'}:rounded_down"
    out = run_notebook("settlement/evidence", n_pairs=20, seed=5, families=family)
    assert list(pd.read_csv(out / "families.csv")["family"]) == ["rounded_down"]
    assert "(20/20;" in pd.read_csv(out / "shortcuts.csv").set_index("strategy").loc["verifier", "pairs"]
