"""What the exploration models: a short chain with one payment on it, and providers that may lie about it."""

from dataclasses import dataclass
from typing import NamedTuple

from irrevocable.settlement.chain.model import NATIVE, Block, Event, Provider, Transaction
from irrevocable.settlement.evidence.model import Invoice, Policy, Token, Webhook
from irrevocable.settlement.machine.steps import Request

INVOICES = ("X", "Y")
PROVIDERS = "ABC"
QUORUM = 2
PAYER, SHOP, PAYMENT, AMOUNT = "0x" + "1" * 40, "0x" + "2" * 40, "0x" + "3" * 64, 1000
INVENTED = Block(1, "0xbad", 0)


@dataclass(frozen=True)
class Bound:
    """How far the exploration goes. Workers may retry without limit.

    Attributes:
        blocks: the height that the chain may reach.
        reorgs: how many reorgs may hit the payment, each at most `reorg_depth` blocks deep.
        liars: how many of a job's three answers may be false or absent. The liar may differ from job to job.
        confirmations: the policy's, counting the payment's block.
    """

    blocks: int = 3
    reorgs: int = 1
    reorg_depth: int = 1
    liars: int = 1
    confirmations: int = 2


class Chain(NamedTuple):
    """The truth, which workers know only through providers."""

    height: int = 0
    block: Block | None = None  # that holds the payment
    orphans: tuple[Block, ...] = ()  # that held it before a reorg


class Answer(NamedTuple):
    """Something that a provider might say."""

    story: str
    provider: Provider
    lie: bool


def request(invoice: str, bound: Bound) -> Request:
    """A request to settle an invoice with the one payment, from an analyst who always recommends SETTLE."""
    return Request(
        now=0,
        invoice=Invoice(invoice, "shop", "test", "ETH", AMOUNT, SHOP, created_at=0, expires_at=1),
        policy=Policy((Token("ETH", NATIVE),), bound.confirmations, QUORUM),
        webhook=Webhook(f"webhook {invoice}", "shop", 0, (PAYMENT,)),
        recommendation="SETTLE",
    )


def is_final(chain: Chain, bound: Bound) -> bool:
    """Whether the payment truly has the policy's depth."""
    return chain.block is not None and chain.height - chain.block.number + 1 >= bound.confirmations


def chain_events(chain: Chain, bound: Bound) -> list[tuple[str, Chain]]:
    """What can happen to the chain next. A reorg that leaves the payment's block alone changes no answer."""
    height, block, orphans = chain
    events = []
    if height < bound.blocks:
        events.append((f"block {height + 1} is mined", Chain(height + 1, block, orphans)))
        if block is None:
            mined = Chain(height + 1, _block(height + 1, len(orphans)), orphans)
            events.append((f"block {height + 1} is mined, with the payment", mined))
    if block and len(orphans) < bound.reorgs and height - block.number < bound.reorg_depth:
        orphans += (block,)
        events.append(("a reorg drops the payment", Chain(height, None, orphans)))
        for number in range(max(1, height - bound.reorg_depth + 1), height + 1):
            moved = Chain(height, _block(number, len(orphans)), orphans)
            events.append((f"a reorg puts the payment in a new block {number}", moved))
    return events


def answers(name: str, chain: Chain, bound: Bound) -> list[Answer]:
    """The truth, and five ways to depart from it."""
    height, block, orphans = chain
    far = bound.blocks + bound.confirmations

    def saying(latest: int, *transactions: Transaction) -> Provider:
        return Provider(name, "test", latest, transactions=transactions)

    if block:
        truth = f"in block {block.number} of {height}", saying(height, _payment(block))
    else:
        truth = ("unknown", saying(height)) if orphans else ("unmined", saying(height, _payment(None)))
    lies = [
        ("times out", Provider(name, error="timeout")),
        ("denies the payment", saying(far)),
        ("invents a final receipt", saying(far, _payment(INVENTED))),
        *(("calls a dropped block final", saying(far, _payment(orphan))) for orphan in orphans),
        *([("overstates the payment's depth", saying(far, _payment(block)))] if block else []),
    ]
    honest = Answer(f"asks {name}, which truly says that the payment is {truth[0]}", truth[1], False)
    return [honest, *(Answer(f"asks {name}, which {lie}", provider, True) for lie, provider in lies)]


def _block(number: int, fork: int) -> Block:
    return Block(number, f"0x{fork + 1:x}{number:04x}", 0)


def _payment(block: Block | None) -> Transaction:
    paid = Event("value", NATIVE, PAYER, SHOP, AMOUNT)
    return Transaction(PAYMENT, "success" if block else "pending", block, (f"{PAYER}:0",), (paid,))
