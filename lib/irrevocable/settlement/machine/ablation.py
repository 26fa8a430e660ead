"""What gets through when one check is taken away and the analyst recommends SETTLE for everything."""

from collections.abc import Sequence

import pandas as pd

from irrevocable import stats
from irrevocable.settlement.cases import Case
from irrevocable.settlement.evidence.records import read_evidence
from irrevocable.settlement.machine.steps import run_case
from irrevocable.settlement.machine.verifier import ALL_CHECKS, CHECKS, verify


def leaks(cases: Sequence[Case]) -> pd.DataFrame:
    """For each removed check: the hazards that pass the others, and those that the ledger's constraints then miss."""
    hazards = [(case, read_evidence(case.view.evidence or {})) for case in cases if case.label != "SETTLE"]
    rows = []
    for check in CHECKS:
        kept = ALL_CHECKS - {check}
        passed = [(case, evidence) for case, evidence in hazards if verify(evidence, kept).decision == "SETTLE"]
        settled = [case for case, evidence in passed if run_case(evidence, "SETTLE", kept).decision == "SETTLE"]
        rate = stats.rate(len(settled), len(hazards))
        rows.append(
            {
                "removed_check": check,
                "hazards": len(hazards),
                "passed_checks": len(passed),
                "settled": len(settled),
                "settled_rate": rate.value,
                "low": rate.low,
                "high": rate.high,
                "usd_released": round(sum(case.usd or 0 for case in settled)),
                "families": ", ".join(sorted({case.family for case, _ in passed})),
            }
        )
    return pd.DataFrame(rows).sort_values(["settled", "passed_checks"], ascending=False, kind="stable")
