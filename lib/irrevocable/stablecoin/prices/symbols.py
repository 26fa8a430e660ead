"""Which coin a ticker or a file name means."""

import re
from pathlib import Path

from irrevocable.errors import InputError

CONTEXT = ("BTC", "ETH")
# Needed only to split a pair that is written as one word: TUSD is a coin, and DAIUSD is DAI in dollars.
KNOWN = (
    *("USDT", "USDC", "DAI", "BUSD", "TUSD", "USDP", "FDUSD", "SUSD", "USDE", "UST", "USTC", "PYUSD", "USDS", "USDD"),
    *("FRAX", "GUSD", "LUSD", "RLUSD", "CRVUSD", "GHO", "XBT", *CONTEXT),
)
DOLLARS = ("USD", "ZUSD", "USDT", "USDC", "BUSD")
OTHER_QUOTES = ("EUR", "ZEUR", "GBP", "JPY", "CHF", "CAD", "AUD", "TRY", "BRL", "KRW", *CONTEXT)
_QUOTE = "|".join(sorted(DOLLARS + OTHER_QUOTES, key=len, reverse=True))
_COIN = "|".join(KNOWN)
_START, _END = "(?<![A-Z0-9])", "(?![A-Z0-9])"
# In order of trust: any pair that is the whole name, a known coin within it, and an unknown coin joined to its quote.
_PATTERNS = (
    rf"^([A-Z0-9]+)(?:/|-(?=USD$))({_QUOTE})$",
    rf"{_START}({_COIN})(?:[-_/ ]?({_QUOTE}))?{_END}",
    rf"{_START}([A-Z0-9]{{3,}}?)(USDT|USDC){_END}",
)


def pair(text: str, path: Path | None = None) -> tuple[str, str]:
    """The coin and the dollar it is quoted in, from `USDC/USD`, `usdc-usd` or `Binance_USDCUSDT_1h`."""
    name = text.strip().upper()
    found = next(filter(None, (re.search(pattern, name) for pattern in _PATTERNS)), None)
    if found is None:
        return re.sub(r"[^A-Z0-9]+", "-", name).strip("-")[:40] or "COIN", "USD"
    if found[2] in OTHER_QUOTES:
        raise InputError(f"{text!r} is priced in {found[2]}, and the labels need prices in dollars", path)
    return "BTC" if found[1] == "XBT" else found[1], (found[2] or "USD").removeprefix("Z")
