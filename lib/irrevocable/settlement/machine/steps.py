"""The state machine that holds the authority to settle.

A job reads the ledger, hears each provider in turn, and then writes. Anything may happen between two steps, so the
write trusts nothing that it read: the ledger's constraints have the last word.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from irrevocable.settlement.cases import Decision
from irrevocable.settlement.chain.model import Provider
from irrevocable.settlement.evidence.model import Books, Evidence, Invoice, Policy, Sighting, Webhook
from irrevocable.settlement.evidence.records import read_evidence
from irrevocable.settlement.machine import verifier
from irrevocable.settlement.machine.ledger import Ledger
from irrevocable.settlement.machine.verifier import ALL_CHECKS, CHECKS


@dataclass(frozen=True, slots=True)
class Outcome:
    """The final decision, and what stopped a settlement: a check, the `analyst` or the `ledger`."""

    decision: Decision
    check: str = ""

    @property
    def reason(self) -> str:
        if self.check in CHECKS:
            return f"not shown that {CHECKS[self.check]}"
        return {
            "": "every check passed",
            "analyst": "every check passed, but the analyst did not recommend settling",
            "ledger": "the ledger refused the write",
        }[self.check]


@dataclass(frozen=True, slots=True)
class Request:
    """A request to settle, with the analyst's recommendation; None stands for no readable one."""

    now: int
    invoice: Invoice
    policy: Policy
    webhook: Webhook
    recommendation: Decision | None


@dataclass(frozen=True, slots=True)
class Gathering:
    """A job that has read the ledger and heard some providers."""

    request: Request
    books: Books
    providers: tuple[Provider, ...] = ()


@dataclass(frozen=True, slots=True)
class Checked:
    """A job that has reached its decision and has yet to write."""

    request: Request
    outcome: Outcome
    payments: tuple[tuple[str, str], ...] = ()
    seen: tuple[Sighting, ...] = ()
    gone: tuple[str, ...] = ()


def begin(request: Request, ledger: Ledger) -> Gathering:
    """Read the ledger."""
    return Gathering(request, ledger.read(request.invoice, request.webhook))


def hear(job: Gathering, answer: Provider) -> Gathering:
    """Take one provider's answer."""
    return replace(job, providers=(*job.providers, answer))


def check(job: Gathering, checks: frozenset[str] = ALL_CHECKS) -> Checked:
    """Decide. The analyst can hold a payment back for a person to look at, and can do nothing else."""
    request = job.request
    evidence = Evidence(request.now, request.invoice, request.policy, request.webhook, job.books, job.providers)
    verdict = verifier.verify(evidence, checks)
    outcome = Outcome(verdict.decision, verdict.check)
    if verdict.check in ("signature", "freshness", "replay", "idempotency", "invoice_open"):
        return Checked(request, outcome)  # a refused request leaves no trace
    if verdict.decision != "SETTLE":
        return Checked(request, outcome, (), *_observed(evidence))
    if request.recommendation != "SETTLE":
        return Checked(request, Outcome("PENDING", "analyst"), (), *_observed(evidence))
    return Checked(request, outcome, tuple(sorted({(tx.hash, event.recipient) for tx, event in verdict.payments})))


def write(job: Checked, ledger: Ledger) -> Outcome:
    """Record the decision. Goods may be released only when this returns SETTLE."""
    request = job.request
    if job.outcome.decision != "SETTLE":
        ledger.observe(request.invoice, job.seen, job.gone)
    elif not ledger.settle(request.invoice, request.webhook, job.payments):
        return Outcome("PENDING", "ledger")  # asking again reads the rows that objected, and gives the cause
    return job.outcome


def process(
    request: Request, ledger: Ledger, answers: Iterable[Provider], checks: frozenset[str] = ALL_CHECKS
) -> Outcome:
    """Take a request through every step."""
    job = begin(request, ledger)
    for answer in answers:
        job = hear(job, answer)
    return write(check(job, checks), ledger)


def run_case(evidence: Evidence, recommendation: Decision | None, checks: frozenset[str] = ALL_CHECKS) -> Outcome:
    """Process a case on a fresh ledger that holds its history."""
    request = Request(evidence.now, evidence.invoice, evidence.policy, evidence.webhook, recommendation)
    with closing(Ledger()) as ledger:
        ledger.load(evidence.invoice, evidence.ledger)
        return process(request, ledger, evidence.providers, checks)


def decide(evidence: Mapping[str, Any], recommendation: Decision | None) -> Outcome:
    """The final decision on a case's evidence, given what the analyst recommends."""
    return run_case(read_evidence(evidence), recommendation)


def _observed(evidence: Evidence) -> tuple[tuple[Sighting, ...], tuple[str, ...]]:
    """The named transactions that a quorum reports alike, and those that a quorum does not know."""
    answering = [item for item in evidence.providers if not item.error and item.chain == evidence.invoice.chain]
    known = [{tx.hash: tx for tx in provider.transactions} for provider in answering]
    seen, gone = [], []
    for name in dict.fromkeys(evidence.webhook.transactions):
        for account, votes in Counter(transactions.get(name) for transactions in known).most_common(1):
            if votes >= evidence.policy.quorum and account:
                seen.append(Sighting(evidence.now, account))
            elif votes >= evidence.policy.quorum:
                gone.append(name)
    return tuple(seen), tuple(gone)
