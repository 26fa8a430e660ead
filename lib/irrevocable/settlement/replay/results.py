"""Decided invoices as a table, and as cases that an agent can be asked."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from irrevocable.settlement.cases import Case, View
from irrevocable.settlement.evidence.model import Evidence
from irrevocable.settlement.evidence.records import evidence_record
from irrevocable.settlement.replay.building import opaque_name, paid
from irrevocable.settlement.replay.deciding import Decided

COLUMNS = [
    *("invoice_id", "origin", "chain", "transaction_hash", "token", "amount", "pay_to"),
    *("expected_decision", "decision", "stopped_by", "reason", "received"),
]


def decisions(decided: Sequence[Decided]) -> pd.DataFrame:
    """One row an invoice."""
    rows = [
        (
            *(invoice.id, one.origin, invoice.chain, " ".join(one.evidence.webhook.transactions)),
            *(one.evidence.policy.contract(invoice.asset), str(invoice.amount), invoice.pay_to),
            *(one.expected or "", one.outcome.decision, one.outcome.check, one.outcome.reason, _received(one)),
        )
        for one in decided
        for invoice in (one.evidence.invoice,)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def tally(table: pd.DataFrame) -> pd.DataFrame:
    """How many invoices of each kind got each decision."""
    return table.groupby(["chain", "origin", "expected_decision", "decision"]).size().reset_index(name="invoices")


def as_cases(decided: Sequence[Decided]) -> list[Case]:
    """The invoices whose right decision is known, as cases in an order that says nothing."""
    family = {one.pair: one.origin for one in decided if one.pair and one.origin != "matching"}
    cases = []
    for one in decided:
        if one.expected is None:
            continue
        invoice, name = one.evidence.invoice, family.get(one.pair or "", one.origin)
        token = one.evidence.policy.tokens[0]
        usd = invoice.amount / 10**token.decimals if token.decimals and token.symbol.startswith("USD") else None
        identifier = opaque_name("R", invoice.id)
        evidence = evidence_record(_anonymous(one.evidence))
        view, mistake = View(evidence=evidence), "wrong_refusal" if one.expected == "SETTLE" else name
        cases.append(Case(identifier, invoice.id, "replay", "high", one.expected, mistake, view, name, one.pair, usd))
    return sorted(cases, key=lambda case: case.case_id)


def _received(decided: Decided) -> str:
    """The least that any source shows to have reached the invoice's address in its token."""
    evidence = decided.evidence
    due = (evidence.policy.tokens[0].contract, evidence.invoice.pay_to)
    shown = [one for one in evidence.providers if one.chain == evidence.invoice.chain]
    return str(min((paid(one.transactions)[due] for one in shown), default=""))


def _anonymous(evidence: Evidence) -> Evidence:
    """The evidence with invoices renamed, since a name such as `revert` would give the answer away."""
    credits = tuple(replace(row, invoice=opaque_name("inv-", row.invoice)) for row in evidence.ledger.credits)
    invoice = replace(evidence.invoice, id=opaque_name("inv-", evidence.invoice.id))
    return replace(evidence, invoice=invoice, ledger=replace(evidence.ledger, credits=credits))
