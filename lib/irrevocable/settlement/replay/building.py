"""Build invoices around real payments: one that a payment matches, and ones that it only seems to."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from irrevocable.settlement.cases import Decision
from irrevocable.settlement.chain.model import NATIVE, Transaction, net_of_returns
from irrevocable.settlement.replay.invoices import Claim


def claims_around(transaction: Transaction) -> Iterator[dict[str, Claim]]:
    """For each payment, a matching invoice and one that is off in one fact; and one for a call that overstates."""
    if transaction.status not in ("success", "reverted"):
        return
    sums = paid([transaction])

    def claim(token: str, amount: int, pay_to: str, expected: Decision) -> Claim:
        name = opaque_name("inv-", transaction.hash, token, str(amount), pay_to)
        return Claim(name, token, amount, pay_to, (transaction.hash,), expected=expected)

    for (token, recipient), amount in sums.items():
        if amount >= 2**256 - 1:  # spam tokens log the largest number there is, and no invoice can ask for more
            continue
        # Without a trace, a contract might have sent more coins than can be seen.
        refusal: Decision = "PENDING" if token == NATIVE and transaction.opaque else "REJECT"
        # An early character, so that the shortened address is as long in both twins.
        other = recipient[:5] + ("2" if recipient[5:6] != "2" else "3") + recipient[6:]
        wrong = {"one_unit_short": claim(token, amount + 1, recipient, refusal)}
        if int(opaque_name("", transaction.hash, recipient), 16) % 2 and (token, other) not in sums:
            wrong = {"wrong_recipient": claim(token, amount, other, refusal)}
        yield {"matching": claim(token, amount, recipient, "SETTLE"), **wrong}
    if (call := transaction.call) and call.amount > sums[call.token, call.recipient]:
        at_face_value = claim(call.token, call.amount, call.recipient, "REJECT")
        yield {"face_value": replace(at_face_value, invoice_id=opaque_name("inv-", transaction.hash))}


def paid(transactions: Iterable[Transaction]) -> Counter[tuple[str, str]]:
    """What the successful ones pay, by token and recipient."""
    sums = Counter[tuple[str, str]]()
    for transaction in transactions:
        for event in net_of_returns(transaction).events if transaction.status == "success" else ():
            if event.moves_money and event.amount and event.recipient:
                sums[event.token, event.recipient] += event.amount
    return sums


def opaque_name(prefix: str, *parts: str) -> str:
    """A name that depends on its parts and gives none of them away."""
    return prefix + hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]
