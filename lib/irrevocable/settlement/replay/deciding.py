"""Run invoices through the state machine, on what a file or some nodes say."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from irrevocable.errors import InputError
from irrevocable.settlement.cases import Decision
from irrevocable.settlement.chain.model import CHAIN_NAMES, NATIVE, Provider
from irrevocable.settlement.chain.node import Node, NodeError
from irrevocable.settlement.chain.observations import Source, first_accounts
from irrevocable.settlement.evidence import drawing
from irrevocable.settlement.evidence.model import Books, Evidence, Invoice, Policy, Sighting, Token, Webhook
from irrevocable.settlement.machine import steps
from irrevocable.settlement.machine.ledger import Ledger
from irrevocable.settlement.replay.building import claims_around, opaque_name
from irrevocable.settlement.replay.invoices import Claim

MERCHANT = "shop"
KNOWN = {
    (rail.chain, rail.token.contract): rail.token
    for rail in drawing.TOKENS + drawing.BSC_USDC + drawing.ETHER + drawing.BITCOIN
}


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
            outcome = steps.process(request, ledger, providers)
            decided.append(Decided("given", evidence, claim.expected, outcome))
    return decided


def decide_built(sources: Sequence[Source], confirmations: int, most: int) -> list[Decided]:
    """Build invoices around the first `most` payments, and decide each on its own, as if its block were final."""
    decided = []
    groups = ((chain, tx, claims) for chain, tx in first_accounts(sources) for claims in claims_around(tx))
    for chain, transaction, claims in islice(groups, most):
        assert transaction.block
        provider = Provider("A", chain, transaction.block.number + confirmations, transactions=(transaction,))
        pair = opaque_name("P", *(claim.invoice_id for claim in claims.values())) if len(claims) > 1 else None
        for origin, claim in claims.items():
            evidence = _evidence(claim, chain, (provider,), confirmations, quorum=1)
            decided.append(Decided(origin, evidence, claim.expected, steps.run_case(evidence, "SETTLE"), pair))
    return decided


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
        Webhook(opaque_name("wh-", claim.invoice_id), MERCHANT, now, claim.transactions),
        Books(),
        providers,
    )
