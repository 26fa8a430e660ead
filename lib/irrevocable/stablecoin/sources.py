"""The cases that a notebook's `prices` parameter stands for."""

from dataclasses import replace

from irrevocable.errors import InputError
from irrevocable.stablecoin import cases
from irrevocable.stablecoin.prices.bars import read_market


def load(prices: str | None, symbol: str | None = None, arithmetic: cases.Arithmetic = "exact") -> cases.Cases:
    """Cases from a file or folder of prices, or the embedded ones."""
    if prices:
        return cases.build(read_market(prices, symbol=symbol), arithmetic)
    if arithmetic != "exact":
        raise InputError("arithmetic original needs hourly prices, and the book holds weekly statistics; set prices.")
    every = cases.embedded()
    if symbol is None:
        return every
    if symbol.upper() not in (coins := list(every.coverage["stablecoin"])):
        raise InputError(f"parameter symbol cannot be {symbol!r} without prices: the book has {', '.join(coins)}.")
    tables = {name: getattr(every, name) for name in ("features", "outcomes", "coverage", "skipped")}
    return replace(every, **{name: table[table["stablecoin"] == symbol.upper()] for name, table in tables.items()})
