"""A hazard family of your own: a function from a good payment to (hazard, twin)."""

from random import Random

from irrevocable.settlement.evidence import TOKENS, Evidence, family, with_payment, with_policy

CENT = 10_000  # base units of a token with 6 decimals


@family("REJECT", category="accounting", severity="medium", rails=TOKENS)
def rounded_down(rng: Random, good: Evidence) -> tuple[Evidence, Evidence]:
    """The payer's wallet rounds the amount down to a whole cent. The twin's rounds it up."""
    strict = with_policy(good, tolerance=0)
    below = (good.invoice.amount - 1) // CENT * CENT
    return with_payment(strict, amount=below), with_payment(strict, amount=below + CENT)
