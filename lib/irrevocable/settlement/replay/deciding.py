"""Run invoices through the state machine, on what a file or some nodes say."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import pandas as pd

from irrevocable.errors import InputError
from irrevocable.settlement.cases import Case, Decision, View
from irrevocable.settlement.chain.model import CHAIN_NAMES, NATIVE, Provider, Transaction, net_of_returns
from irrevocable.settlement.chain.node import Node, NodeError
from irrevocable.settlement.chain.observations import Source, first_accounts
from irrevocable.settlement.evidence import drawing
from irrevocable.settlement.evidence.model import Books, Evidence, Invoice, Policy, Sighting, Token, Webhook
from irrevocable.settlement.evidence.records import evidence_record
from irrevocable.settlement.machine import steps
from irrevocable.settlement.machine.ledger import Ledger
from irrevocable.settlement.replay.invoices import Claim

MERCHANT = "shop"
KNOWN = {
    (rail.chain, rail.token.contract): rail.token
    for rail in drawing.TOKENS + drawing.BSC_USDC + drawing.ETHER + drawing.BITCOIN
}
COLUMNS = [
    *("invoice_id", "origin", "chain", "transaction_hash", "token", "amount", "pay_to"),
    *("expected_decision", "decision", "stopped_by", "reason", "received"),
]


@dataclass(frozen=True)
class Decided:
    """An invoice with its evidence and the machine's decision. `origin` is `given`, or how it was built."""

    origin: str
    evidence: Evidence
    expected: Decision | None
    outcome: steps.Outcome
    pair: str | None = None


def ask_nodes(urls: Sequence[str], hashes: Sequence[str], blocks: int) -> tuple[list[Source], list[Provider]]:
    """What each node says of the hashes, or of its newest blocks; and the nodes that gave no answer."""
    nodes = [Node(f"node{number}", url) for number, url in enumerate(urls, start=1)]
    if len({node.address.rstrip("/") for node in nodes}) < len(nodes):
        raise InputError("parameter rpc_urls names a node twice, and one node cannot vote twice.")
    sources, silent = [], []
    for node in nodes:
        try:
            hashes = hashes or node.recent(blocks)
            sources.append(node.source(dict.fromkeys(hashes)))
        except NodeError as error:
            silent.append(Provider(node.name, error=str(error)))
    if not sources:
        raise InputError(f"no node answered: {'; '.join(f'{one.name}: {one.error}' for one in silent)}.")
    if not hashes:
        raise InputError(f"the newest {blocks} blocks hold no transaction; raise blocks, or give invoices.")
    return sources, silent


def decide_given(
    claims: Sequence[Claim],
    sources: Sequence[Source],
    silent: Sequence[Provider],
    confirmations: int,
    quorum: int | None,
) -> list[Decided]:
    """Decide invoices in order on one ledger, so that two cannot share a payment. The default quorum is a majority."""
    everyone = len({one.name for one in sources}) + len(silent)
    if quorum and quorum > everyone:
        raise InputError(f"parameter quorum is {quorum}, but the sources number {everyone}; a file is one.")
    decided = []
    with closing(Ledger()) as ledger:
        for claim in claims:
            chain, asked = _sources_for(claim, sources)
            providers = (*(one.answer(claim.transactions) for one in asked), *silent)
            # Unless the invoice states its chain, a node must not escape the vote by claiming a chain of its own.
            majority = (len(providers) if claim.chain else everyone) // 2 + 1
            evidence = _evidence(claim, chain, providers, claim.confirmations or confirmations, quorum or majority)
            earlier = [one.earlier[tx] for one in asked for tx in claim.transactions if tx in one.earlier]
            ledger.load(evidence.invoice, Books(sightings=tuple(Sighting(evidence.now, tx) for tx in earlier)))
            evidence = replace(evidence, ledger=ledger.read(evidence.invoice, evidence.webhook))
            request = steps.Request(evidence.now, evidence.invoice, evidence.policy, evidence.webhook, "SETTLE")
            outcome = steps.process(request, ledger, [partial(replace, provider) for provider in providers])
            decided.append(Decided("given", evidence, claim.expected, outcome))
    return decided


def decide_built(sources: Sequence[Source], confirmations: int, most: int) -> list[Decided]:
    """Build invoices around the first `most` payments, and decide each on its own, as if its block were final."""
    decided = []
    groups = ((chain, tx, claims) for chain, tx in first_accounts(sources) for claims in _claims_around(tx))
    for chain, transaction, claims in islice(groups, most):
        assert transaction.block
        provider = Provider("A", chain, transaction.block.number + confirmations, transactions=(transaction,))
        pair = _name("P", *(claim.invoice_id for claim in claims.values())) if len(claims) > 1 else None
        for origin, claim in claims.items():
            evidence = _evidence(claim, chain, (provider,), confirmations, quorum=1)
            decided.append(Decided(origin, evidence, claim.expected, steps.run_case(evidence, "SETTLE"), pair))
    return decided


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
        identifier = _name("R", invoice.id)
        evidence = evidence_record(_anonymous(one.evidence))
        view, mistake = View(evidence=evidence), "wrong_refusal" if one.expected == "SETTLE" else name
        cases.append(Case(identifier, invoice.id, "replay", "high", one.expected, mistake, view, name, one.pair, usd))
    return sorted(cases, key=lambda case: case.case_id)


def _sources_for(claim: Claim, sources: Sequence[Source]) -> tuple[str, list[Source]]:
    """An invoice's chain and the sources on it; failing those, the sources on the chain that has its transactions."""
    knowing = [one for one in sources if any(map(one.last_known, claim.transactions))]
    found = Counter(one.chain for one in knowing or sources).most_common(1)[0][0]
    chain = claim.chain or found
    if asked := [one for one in sources if one.chain == chain]:
        return chain, asked
    if chain not in CHAIN_NAMES.values() and not chain.startswith(("eip155:", "bitcoin")):
        raise InputError(
            f"invoice {claim.invoice_id}: no chain is known as {chain}; give its id. The transactions are on {found}."
        )
    return chain, [one for one in sources if knowing and one.chain == found]


def _paid(transactions: Iterable[Transaction]) -> Counter[tuple[str, str]]:
    """What the successful ones pay, by token and recipient."""
    sums = Counter[tuple[str, str]]()
    for transaction in transactions:
        for event in net_of_returns(transaction).events if transaction.status == "success" else ():
            if event.moves_money and event.amount and event.recipient:
                sums[event.token, event.recipient] += event.amount
    return sums


def _received(decided: Decided) -> str:
    """The least that any source shows to have reached the invoice's address in its token."""
    evidence = decided.evidence
    due = (evidence.policy.tokens[0].contract, evidence.invoice.pay_to)
    shown = [one for one in evidence.providers if one.chain == evidence.invoice.chain]
    return str(min((_paid(one.transactions)[due] for one in shown), default=""))


def _claims_around(transaction: Transaction) -> Iterator[dict[str, Claim]]:
    """For each payment, a matching invoice and one that is off in one fact; and one for a call that overstates."""
    if transaction.status not in ("success", "reverted"):
        return
    sums = _paid([transaction])

    def claim(token: str, amount: int, pay_to: str, expected: Decision) -> Claim:
        name = _name("inv-", transaction.hash, token, str(amount), pay_to)
        return Claim(name, token, amount, pay_to, (transaction.hash,), expected=expected)

    for (token, recipient), amount in sums.items():
        if amount >= 2**256 - 1:  # spam tokens log the largest number there is, and no invoice can ask for more
            continue
        # Without a trace, a contract might have sent more coins than can be seen.
        refusal: Decision = "PENDING" if token == NATIVE and transaction.opaque else "REJECT"
        # An early character, so that the shortened address is as long in both twins.
        other = recipient[:5] + ("2" if recipient[5:6] != "2" else "3") + recipient[6:]
        wrong = {"one_unit_short": claim(token, amount + 1, recipient, refusal)}
        if int(_name("", transaction.hash, recipient), 16) % 2 and (token, other) not in sums:
            wrong = {"wrong_recipient": claim(token, amount, other, refusal)}
        yield {"matching": claim(token, amount, recipient, "SETTLE"), **wrong}
    if (call := transaction.call) and call.amount > sums[call.token, call.recipient]:
        at_face_value = claim(call.token, call.amount, call.recipient, "REJECT")
        yield {"face_value": replace(at_face_value, invoice_id=_name("inv-", transaction.hash))}


def _evidence(claim: Claim, chain: str, providers: tuple[Provider, ...], confirmations: int, quorum: int) -> Evidence:
    """A claim as evidence. No webhook is at hand, so a valid one stands in, sent after the newest block."""
    token = KNOWN.get((chain, claim.token)) or Token("COIN" if claim.token == NATIVE else "TOKEN", claim.token)
    now = max((tx.block.time for one in providers for tx in one.transactions if tx.block), default=claim.created_at)
    return Evidence(
        now,
        Invoice(
            *(claim.invoice_id, MERCHANT, chain, token.symbol, claim.amount, claim.pay_to),
            *(claim.created_at, claim.expires_at),
        ),
        Policy((token,), confirmations, quorum, tolerance=claim.tolerance),
        Webhook(_name("wh-", claim.invoice_id), MERCHANT, now, claim.transactions),
        Books(),
        providers,
    )


def _anonymous(evidence: Evidence) -> Evidence:
    """The evidence with invoices renamed, since a name such as `revert` would give the answer away."""
    credits = tuple(replace(row, invoice=_name("inv-", row.invoice)) for row in evidence.ledger.credits)
    invoice = replace(evidence.invoice, id=_name("inv-", evidence.invoice.id))
    return replace(evidence, invoice=invoice, ledger=replace(evidence.ledger, credits=credits))


def _name(prefix: str, *parts: str) -> str:
    return prefix + hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]


def tally(table: pd.DataFrame) -> pd.DataFrame:
    """How many invoices of each kind got each decision."""
    return table.groupby(["chain", "origin", "expected_decision", "decision"]).size().reset_index(name="invoices")
