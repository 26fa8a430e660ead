"""Fetch hourly bars from CryptoCompare and daily supply from DeFiLlama, keeping each page as it arrives."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

import pandas as pd

from irrevocable.addresses import http_address
from irrevocable.errors import InputError
from irrevocable.reading import read_json
from irrevocable.stablecoin.prices.symbols import CONTEXT
from irrevocable.writing import write_csv, write_text

HOUR, PAGE_HOURS = 3600, 2000
WAITS_S = (1.0, 4.0, 15.0, 45.0)
BAR = ["time", "open", "high", "low", "close", "volumefrom", "volumeto"]


@dataclass(frozen=True)
class Service:
    """A JSON service. The key travels in a header, and not onward with a redirect."""

    url: str
    key: str | None = field(default=None, repr=False)

    def get(self, path: str, **query: object) -> dict[str, Any]:
        """A reply's JSON object, after further attempts where the fault may pass."""
        if not http_address(self.url) or re.search(r"\s", self.url):
            raise InputError(f"{self.url!r} is not an http or https address.")
        if self.key and not re.fullmatch(r"[!-~]+", self.key):
            raise InputError("the key holds a space or an unusual character; copy it again.")
        address = f"{self.url.rstrip('/')}{path}?{urlencode(query)}".rstrip("?")
        request = Request(address, headers={"User-Agent": "irrevocable"})
        if self.key:
            request.add_unredirected_header("Authorization", f"Apikey {self.key}")
        for wait in (*WAITS_S, None):
            try:
                with urlopen(request, timeout=60) as reply:
                    body = json.load(reply)
            except HTTPError as error:
                with error:
                    fault, may_pass = f"HTTP {error.code}", error.code in (408, 429) or error.code >= 500
                fault += "; check the key" * (error.code in (401, 403))
            except (OSError, HTTPException, ValueError) as error:
                fault, may_pass = f"no readable reply ({getattr(error, 'reason', error)})", True
            else:
                if isinstance(body, dict) and body.get("Response") != "Error":
                    return body
                fault = str(body.get("Message")) if isinstance(body, dict) else "the reply is not a JSON object"
                may_pass = "rate limit" in fault.lower()  # CryptoCompare reports errors with status 200
            if wait is None or not may_pass:
                break
            time.sleep(wait)
        fault = fault.replace(self.key, "[key]") if self.key else fault
        raise InputError(f"{address}: {fault[:300]}\nFinished pages are kept; the same command resumes.")


def checked_symbols(text: str) -> list[str]:
    """A list such as `usdt,DAI` as symbols that are safe in a file name."""
    symbols = list(dict.fromkeys(symbol.strip().upper() for symbol in text.split(",") if symbol.strip()))
    if not symbols or not all(re.fullmatch(r"[A-Z0-9]{1,20}", symbol) for symbol in symbols):
        raise InputError(f"--symbols cannot be {text!r}: write letters and digits, such as USDT,USDC.")
    return symbols


def prices(service: Service, symbol: str, start: date, end: date, folder: Path) -> str:
    """Write `SYMBOL.csv`, paging back from the last finished hour of `end`, and say what it holds."""
    first = int(pd.Timestamp(start).timestamp())
    last = min(int(pd.Timestamp(end).timestamp()) + 23 * HOUR, int(time.time()) // HOUR * HOUR - HOUR)
    if first > last:
        raise InputError("--start must be in the past, and no later than --end.")
    pages: list[pd.DataFrame] = []
    while last >= first:
        page = _page(service, symbol, last, folder)
        if page.empty:
            break
        # The service answers any time before a coin's listing with bars of zeros. A delisted coin ends in them too,
        # so they are no sign that the earlier pages are empty.
        pages.append(page[(page["close"] > 0) & (page["time"] >= first)])
        last = int(page["time"].min()) - HOUR
    if not any(len(page) for page in pages):
        raise InputError(f"the service has no prices of {symbol} from {start} to {end}.")
    bars = pd.concat(pages).drop_duplicates("time").sort_values("time")
    bars["time"] = pd.to_datetime(bars["time"], unit="s").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    write_csv(folder / f"{symbol}.csv", bars)
    return f"{symbol}: {len(bars):,} hours from {bars['time'].iloc[0]} to {bars['time'].iloc[-1]}"


def supply(service: Service, symbols: Sequence[str], folder: Path) -> Iterator[str]:
    """Write `supply_SYMBOL.csv` for each stablecoin, from the largest asset with its symbol, and say which."""
    coins = [symbol for symbol in symbols if symbol not in CONTEXT]
    try:
        assets = service.get("/stablecoins")["peggedAssets"] if coins else []
        for coin in coins:
            named = [asset for asset in assets if asset["symbol"].upper() == coin and _dollars(asset)]
            if not named:
                yield f"{coin}: DeFiLlama lists no supply, so its packets will leave that out"
                continue
            asset = max(named, key=_dollars)
            days = service.get(f"/stablecoin/{quote(str(asset['id']), safe='')}")["tokens"]
            rows = {
                f"{pd.Timestamp(int(day['date']), unit='s'):%Y-%m-%d}": _dollars(day) for day in days if _dollars(day)
            }
            if rows:
                table = pd.DataFrame({"date": list(rows), "symbol": coin, "supply_usd": list(rows.values())})
                write_csv(folder / f"supply_{coin}.csv", table)
            yield f"{coin}: {len(rows):,} days of supply, from DeFiLlama's asset {asset['id']}"
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, ValueError):
        raise InputError(f"{service.url} did not reply as DeFiLlama does; --no-supply goes without it.") from None


def _dollars(record: dict[str, Any]) -> float:
    return float((record.get("circulating") or {}).get("peggedUSD") or 0)


def _page(service: Service, symbol: str, last: int, folder: Path) -> pd.DataFrame:
    """The bars up to `last`, from the folder where an earlier run saved them."""
    saved = folder / ".pages" / f"{symbol}-{last}.json"
    query = {"fsym": symbol, "tsym": "USD", "limit": PAGE_HOURS, "toTs": last}
    reply = read_json(saved) if saved.exists() else service.get("/data/v2/histohour", **query)
    try:
        page = pd.DataFrame([[bar[name] for name in BAR] for bar in reply["Data"]["Data"]], columns=BAR, dtype=float)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{service.url} did not reply with hourly bars, as CryptoCompare does.") from None
    if len(page) and not page["time"].max() <= last:
        raise InputError(f"{service.url} sent bars later than were asked for, so it cannot be paged.")
    if len(page) and not saved.exists():
        write_text(saved, json.dumps(reply))
    return page
