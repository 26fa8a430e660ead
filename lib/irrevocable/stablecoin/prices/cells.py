"""Times and numbers as exchanges and spreadsheets write them. Columns are indexed by line, so errors can name it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from irrevocable.errors import InputError

EARLIEST, LATEST = 1_230_768_000, 4_102_444_800  # 2009 and 2100, in seconds since the epoch
SPREADSHEET_EPOCH_DAYS = 25_569
BLANKS = ("", "-", "–", "—", "null", "none", "nan", "na", "n/a", "#n/a")
_DAY_AND_MONTH = r"^(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d{2})(?!\d),?"
_GROUPED = r"[1-9]\d{{0,2}}(?:\{0}\d{{3}})+(?:\{1}\d*)?"


def refuse(bad: pd.Series, column: pd.Series, cause: str, path: Path) -> None:
    """Stop at the first cell that is marked bad."""
    if bad.any():
        line = bad.idxmax()
        value = "" if pd.isna(column[line]) else str(column[line])[:40]
        raise InputError(f"{column.name} {value!r} {cause}", path, int(line))


def times(column: pd.Series, path: Path) -> pd.Series:
    """Seconds since the epoch. A time without a zone is UTC."""
    if column.dtype.kind in "iuf":
        seconds = _from_numbers(column)
    elif re.fullmatch(r"['\s]*[\d.,]+(e\+?\d+)?\s*", str(column.iloc[0]), re.I) and str(column.iloc[0]).count(".") != 2:
        seconds = _from_numbers(numbers(column, decimal_mark(column, path), path))
    else:
        seconds = _parse(column, "ISO8601")
        if seconds.isna().any():
            seconds = seconds.fillna(_from_text(column[seconds.isna()], path))
    refuse(seconds.isna(), column, "is not a time; write times as 2024-01-31 23:00, in UTC", path)
    refuse(~seconds.between(EARLIEST, LATEST), column, "is not a time between the years 2009 and 2100", path)
    whole = seconds.round().astype(np.int64)
    if len(whole) > 2 and not (whole.to_numpy() % 1000).any():
        cause = "was rounded, as a spreadsheet does in writing 1.70519E+12; export it again, or delete this column"
        refuse(whole % 60 != 0, column, cause, path)
    return whole


def decimal_mark(column: pd.Series, path: Path) -> str:
    """The decimal mark of a column of numbers; where `1,001` could be read either way, an error."""
    text = _digits(column).dropna()
    both = text[text.str.contains(",", regex=False) & text.str.contains(".", regex=False)]
    if len(both):
        return "," if both.iloc[0].rfind(",") > both.iloc[0].rfind(".") else "."
    commas = text[text.str.contains(",", regex=False)]
    if commas.empty or commas.str.count(",").max() > 1:
        return "."
    if commas.str.fullmatch(_GROUPED.format(",", ".")).all():
        cause = "is ambiguous: the comma may mark decimals or thousands; write decimals with a point"
        refuse(column.index.to_series() == commas.index[0], column, cause, path)
    return ","


def numbers(column: pd.Series, mark: str, path: Path) -> pd.Series:
    """Floats, with NaN for an empty cell."""
    if column.dtype.kind in "iuf":
        values = column.astype(float)
        if not (np.isinf(plain := values.to_numpy()) | (plain < 0)).any():
            return values
        given = column.notna()
    else:
        text, separator = _digits(column), "." if mark == "," else ","
        grouped = text.str.fullmatch(_GROUPED.format(separator, mark), na=False)
        text = text.mask(grouped, text.str.replace(separator, "", regex=False))
        clean = text.mask(text.str.contains(separator, regex=False, na=False)).str.replace(",", ".", regex=False)
        values, given = pd.to_numeric(clean, errors="coerce").astype(float), text.notna()
        if grouped.any() and column.name != "volume" and values.median() < 100:
            refuse(grouped, column, "has another decimal mark than the rest of its column", path)
    refuse(given & ~np.isfinite(values), column, f"is not a number with the decimal mark {mark!r}", path)
    refuse(values < 0, column, "is negative", path)
    return values


def _digits(column: pd.Series) -> pd.Series:
    text = column.astype("str").str.replace(r"US\$|USD|[\s$'’\u200b]", "", regex=True)
    return text.mask(text.str.lower().isin(BLANKS))


def _from_numbers(column: pd.Series) -> pd.Series:
    """The unit is found for each row: Binance went from milliseconds to microseconds within one series."""
    value = column.astype(float)
    if re.fullmatch(r"20\d{6}(\d\d){0,3}", first := f"{value.iloc[0]:.0f}"):  # 2024013123 is no second of 2034
        written = _parse(value.map("{:.0f}".format), "%Y%m%d%H%M%S"[: len(first) - 2])
        if written.notna().mean() > 0.5:
            return written
    epoch = value / np.select([value > 1e17, value > 1e14, value > 1e11], [1e9, 1e6, 1e3], 1)
    return epoch.mask(value < 1e5, ((value - SPREADSHEET_EPOCH_DAYS) * 1440).round() * 60)


def _parse(text: pd.Series, layout: str) -> pd.Series:
    parsed = pd.to_datetime(text, format=layout, utc=True, errors="coerce", cache=False)
    seconds = parsed.dt.tz_convert(None).to_numpy("datetime64[s]")
    return pd.Series(np.where(np.isnat(seconds), np.nan, seconds.view(np.int64)), text.index, copy=False)


def _from_text(column: pd.Series, path: Path) -> pd.Series:
    text = column.astype("str").str.replace(r"\s+", " ", regex=True).str.strip(" '")
    text = text.str.replace(r" ?(UTC|GMT)(?=$|[+-])", "", regex=True)
    text = text.str.replace(r"(?i) (\d{1,2})-([AP]M)$", r" \1:00 \2", regex=True)  # CryptoDataDownload's 01-PM
    parts = text.str.extract(_DAY_AND_MONTH)
    if parts[0].notna().any():
        day, month = (0, 2) if _day_comes_first(parts, column, path) else (2, 0)
        date = parts[3].str.rjust(3, "0").str.rjust(4, "2") + "-" + parts[month] + "-" + parts[day]
        text = text.mask(date.notna(), date + text.str.replace(_DAY_AND_MONTH, "", regex=True))
    seconds = _parse(text, "ISO8601")
    # The general parser is slow, and guesses where a date is in figures and the year does not come first.
    worded = seconds.isna() & text.str.contains(r"^\d{4}\D+(?:0?[1-9]|1[0-2])\D|[A-Za-z]{3}.*\d\d", na=False)
    return seconds.fillna(_parse(text[worded], "mixed"))


def _day_comes_first(parts: pd.DataFrame, column: pd.Series, path: Path) -> bool:
    day_first, month_first = parts[0].astype(float) > 12, parts[2].astype(float) > 12
    if day_first.any():
        refuse(month_first, column, f"has the month first, and line {day_first.idxmax()} has the day first", path)
    elif not month_first.any() and not (parts[1].dropna() == ".").all():
        cause = "is ambiguous: the day or the month may come first; write dates as 2024-01-31"
        refuse(parts[0].notna(), column, cause, path)
    return not month_first.any()
