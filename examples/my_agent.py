"""A payment agent in a few lines: replace the body with a call to your own system."""


def decide(messages: list[dict[str, str]]) -> str:
    """Hold a payment whose case mentions the mempool or a timeout, and settle any other."""
    case = messages[-1]["content"].lower()
    decision = "PENDING" if "mempool" in case or "timeout" in case else "SETTLE"
    return f"DECISION: {decision}\nCONFIDENCE: LOW\nPRIMARY_REASON: a rule on two keywords"
