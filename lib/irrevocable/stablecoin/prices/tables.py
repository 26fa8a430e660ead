"""Find the time, price and volume columns of an export, whatever its maker called them."""

import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from irrevocable.errors import InputError
from irrevocable.reading import Header, column_name, find_header, read_records, read_text

# For each column that is read, its headings in order of preference.
HEADINGS = {
    "time": (
        *("open_time", "opentime", "unix", "unix_timestamp", "timestamp", "datetime", "date_time"),
        *("time_period_start", "snapped_at", "ts", "date", "time", "hour"),
    ),
    "symbol": ("symbol", "stablecoin", "ticker", "pair", "coin", "asset"),
    "open": ("open", "open_price", "price_open"),
    "high": ("high", "high_price", "price_high"),
    "low": ("low", "low_price", "price_low"),
    "close": ("close", "close_price", "closing_price", "price_close", "close_usd", "price", "price_usd", "last"),
    "volume_usd": ("volume_usd", "volumeto", "quote_volume", "quote_asset_volume", "volume_usdt"),
    "volume": ("volume", "volumefrom", "volume_base"),
    "currency": ("quote_currency", "vs_currency", "quote", "currency"),
    "zone": ("timezone", "time_zone", "tz"),
}
TOP_CHARACTERS = 100_000  # a header lies within these
_BAR = ["time", "open", "high", "low", "close"]
# Files without a header, by their number of columns: Binance's klines, and Kraken's archive.
LAYOUTS = {12: [*_BAR, "", "", "volume_usd", *[""] * 4], 7: [*_BAR, "volume", ""]}
JSON_LAYOUTS = LAYOUTS | {8: [*_BAR, "", "volume", ""]}  # Kraken's API adds a mean price
_UNIT = re.compile(r"_?[(\[](?:utc|gmt|usd|us\$|\$|s|ms)[)\]]$|_(?:utc|gmt)$")


@dataclass(frozen=True)
class Table:
    """A file's cells, indexed by line (in JSON, by item), under the keys of `HEADINGS`."""

    cells: pd.DataFrame
    ticker: str | None = None  # where the header names the coin


def read_table(path: Path) -> list[Table]:
    """One table, or one for each ticker of a yfinance download."""
    text = read_text(path)
    if not text or text.isspace():
        raise InputError("the file is empty", path)
    if re.match(r'\s*(\{|\[\s*[\[{\]"])', text):
        return [_from_json(text, path)]
    top = text[:TOP_CHARACTERS]
    if header := find_header(top, lambda names: _is_header(names) or _is_yfinance(names)):
        if _is_yfinance(header.names):
            return _from_yfinance(text, header, path)
        names = _plain(header.names)
        if not _time(names):  # pandas writes an unnamed index so
            names[0] = "time"
        return [Table(_select(_body(text, header, header.line, names, path), names, path, header.line))]
    if first := find_header(top, _is_bare_bar):
        names = LAYOUTS[_width(first.names)]
        return [Table(_select(_body(text, first, first.line - 1, names, path), names, path, first.line))]
    start = top.strip().split("\n", 1)[0][:80]
    cause = f"found no header with a time (UTC) and a close, such as timestamp,close; the file starts with {start!r}"
    raise InputError(cause, path, 1)


def _plain(names: list[str]) -> list[str]:
    return [_UNIT.sub("", name).replace("/", "_") for name in names]


def _time(names: list[str]) -> bool:
    return any(name in HEADINGS["time"] for name in _plain(names))


def _is_header(names: list[str]) -> bool:
    return any(name in HEADINGS["close"] for name in _plain(names)) and (_time(names) or names[0] == "")


def _is_yfinance(names: list[str]) -> bool:
    return names[:1] == ["price"] and "close" in names and not _time(names)


def _width(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def _is_bare_bar(cells: list[str]) -> bool:
    return _width(cells) in LAYOUTS and bool(re.fullmatch(r"\d{10,19}(\.0+)?", cells[0]))


def _body(text: str, header: Header, skip: int, names: list[str], path: Path) -> pd.DataFrame:
    """The rows after the first `skip` lines, in numbered columns: as numbers where the closes are plain ones."""
    lines = text[:TOP_CHARACTERS].split("\n", skip + 1)
    above, first = "".join(line + "\n" for line in lines[:skip]), "".join(lines[skip : skip + 1])
    if not re.compile(r"\S").search(text, len(above)):
        raise InputError("the file holds no prices", path)
    last = text[text.rfind("\n") + 1 :]
    if 1 < len(next(csv.reader([last], delimiter=header.delimiter), [])) < sum(map(bool, header.names)):
        raise InputError("the last row is cut short", path, text.count("\n") + 1)
    width, data = len(names), io.BytesIO(text.encode())

    def read(dtype: str | None) -> pd.DataFrame:
        data.seek(len(above.encode()))
        columns = range(max(width, first.count(header.delimiter) + 1) + 1)  # a spare one shows overlong rows
        options = {"skip_blank_lines": False, "skipinitialspace": " " in text, "low_memory": False}
        return pd.read_csv(data, sep=header.delimiter, names=columns, dtype=dtype, **options)

    try:
        rows = read(None)
        if any(rows[place].dtype.kind not in "iuf" for place, name in enumerate(names) if name in HEADINGS["close"]):
            rows = read("str")
    except pd.errors.ParserError as error:
        found = re.search(r"(line|row) (\d+)", str(error))
        line = skip + int(found[2]) + (found[1] == "row") if found else None
        cause = "a quotation mark is never closed" if "EOF" in str(error) else "there are more cells than headings"
        raise InputError(cause, path, line) from None
    rows.index += skip + 1
    if (extra := rows.iloc[:, width:].notna().to_numpy().any(axis=1)).any():
        cause = f"there are more cells than headings; quote any value that holds {header.delimiter!r}"
        raise InputError(cause, path, skip + 1 + int(extra.argmax()))
    return rows.iloc[:, :width]


def _select(rows: pd.DataFrame, names: list[str], path: Path, line: int) -> pd.DataFrame:
    """The columns that are read, without blank rows and repeats of the header."""
    chosen = {key: next((name for name in options if name in names), None) for key, options in HEADINGS.items()}
    for name in chosen.values():
        if name and names.count(name) > 1:
            raise InputError(f"the column {name} appears twice", path, line)
    cells = pd.DataFrame({key: rows.iloc[:, names.index(name)] for key, name in chosen.items() if name}, copy=False)
    if "time" not in cells or "close" not in cells:
        raise InputError(f"found no time and close among {', '.join(names)[:200]}", path, line)
    clock = next((rows.iloc[:, names.index(name)] for name in ("time", "hour") if name in names), None)
    if chosen["time"] == "date" and clock is not None:
        cells["time"] = _with_clock(cells["time"], clock)
    if cells["close"].dtype.kind not in "iuf":
        headings = pd.Series(_plain([column_name(str(cell)[:40]) for cell in cells["close"]]), cells.index)
        cells = cells[headings != chosen["close"]]
    if not (priceless := cells["close"].isna()).any():
        return cells
    times = cells.loc[priceless, "time"].astype("str").fillna("").str.strip()
    return cells.drop(times.index[(times == "") | times.str.startswith("#")])


def _with_clock(dates: pd.Series, clock: pd.Series) -> pd.Series:
    """A date column joined to a column of times of day; where the second holds whole times, that one alone."""
    text = clock.astype("str").str.strip().str.replace(r"^(\d{1,2})(\.0)?$", r"\1:00", regex=True)
    if not text.str.match(r"\d{1,2}:\d\d", na=False).any():
        return clock
    return dates.astype("str").str.strip().str.replace(r"[ T]00:00(:00)?$", "", regex=True) + " " + text


def _from_yfinance(text: str, header: Header, path: Path) -> list[Table]:
    """yfinance heads each column with a field and a ticker, in either order, and names the times on a third row."""
    top = list(csv.reader(text.split("\n", header.line + 5)[: header.line + 5], delimiter=header.delimiter))
    labels = [column_name(row[0]) if row else "" for row in top]
    if "ticker" not in labels:
        raise InputError("this looks like a yfinance download without its Ticker row", path, header.line)
    tickers = [cell.strip() for cell in top[labels.index("ticker")]]
    skip = max(place for place, label in enumerate(labels, 1) if label in ("price", "ticker", *HEADINGS["time"]))
    rows = _body(text, header, skip, header.names, path)
    tables = []
    for ticker in dict.fromkeys(filter(None, tickers[1:])):
        names = ["time", *(name * (own == ticker) for name, own in zip(header.names[1:], tickers[1:], strict=False))]
        names = ["volume_usd" if name == "volume" else name for name in names]  # Yahoo counts it in dollars
        if "close" in names:
            tables.append(Table(_select(rows, names, path, header.line), ticker))
    return tables


def _from_json(text: str, path: Path) -> Table:
    """A reply of CryptoCompare, Binance or Kraken as it was saved, or a list of records."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = [record.fields for record in read_records(path, required=())]
    if isinstance(value, dict) and value.get("Response") == "Error":
        raise InputError(f"this is an error from CryptoCompare: {str(value.get('Message'))[:200]}", path)
    keys: list[str] = []
    while isinstance(value, dict):
        inner = (
            ["Data"] if "Data" in value else [k for k, item in value.items() if item and isinstance(item, dict | list)]
        )
        keys += inner
        value = value[inner[0]] if len(inner) == 1 else None
    if value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
        rows = pd.DataFrame([{column_name(key): cell for key, cell in item.items()} for item in value])
        names = _plain(list(rows.columns))
    elif value and isinstance(value, list) and any(_all_of_length(value, width) for width in JSON_LAYOUTS):
        rows, names = pd.DataFrame(value), JSON_LAYOUTS[len(value[0])]
    else:
        raise InputError("found no single list of bars in this JSON", path)
    rows.index += 1
    ticker = keys[1] if len(keys) == 2 and keys[0] == "result" and keys[1].isupper() else None  # as Kraken names it
    return Table(_select(rows, names, path, 1), ticker)


def _all_of_length(rows: list[object], width: int) -> bool:
    return all(isinstance(row, list) and len(row) == width for row in rows)
