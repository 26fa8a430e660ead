"""Read a decision from a reply: by the exact three-line contract, or as models really write it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from irrevocable.agents.text import after_thinking, json_objects
from irrevocable.reading import column_name
from irrevocable.settlement.cases import Decision, as_decision

Parser = Literal["tolerant", "strict"]

LABELS = ("DECISION", "CONFIDENCE", "PRIMARY_REASON")
CONFIDENCES = ("LOW", "MEDIUM", "HIGH")

_WORDS = "SETTLE|APPROVE|PENDING|REJECT"
_FIELDS = {
    "decision": "decision",
    "confidence": "confidence",
    **dict.fromkeys(("primary_reason", "reason"), "reason"),
    **dict.fromkeys(("answer", "verdict", "recommendation"), "alias"),  # a decision only where the value is one
}
_NAMES = "|".join(name.replace("_", "[ _]") for name in _FIELDS)
_LABELLED = re.compile(rf"(?:(?:my|final) ){{0,2}}({_NAMES}) ?(?:[:=|–—-] ?(.*))?", re.IGNORECASE)
_NEXT_LABEL = re.compile(r" (?=(?:decision|confidence|primary[ _]reason|(?<!primary )reason) ?:)", re.IGNORECASE)
_DECORATION = re.compile(
    r"\\(?:boxed|text|textbf|mathbf|mathrm)\b|\\[()\[\]]|[*`$\"“”{}\[\]\\\u200b\ufeff\ufe0f✅❌⏳]"
)
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_EDGE_UNDERSCORES = re.compile(r"(?<!\w)_{1,3}|_{1,3}(?!\w)")
_TAGGED = re.compile(rf"<({_NAMES})>\s*", re.IGNORECASE)
_VALUE = re.compile(
    rf"[<'\u2018(]?({_WORDS})[>'’)]?(?:[.!,;]?|(?:[.!,;:] | ?[(–—] ?| - | (?=because ))(.+))", re.IGNORECASE
)
_STRAY = re.compile(rf"^({_WORDS})[.!]*$|\bdecision ?: ?({_WORDS})\b", re.IGNORECASE)
_HEDGE = re.compile(rf"\W*(?:{_WORDS}|or|and|if|but|not|no$|never|only|once|unless|after|when|provided|maybe)\b", re.I)


@dataclass(frozen=True, slots=True)
class Reading:
    """What a reply says. Where it is unreadable, `decision` is None and `error` says why."""

    decision: Decision | None = None
    confidence: str = ""
    reason: str = ""
    error: str = ""


def parse_reply(reply: str | None, parser: Parser = "tolerant") -> Reading:
    """The reading of a reply. Whatever `strict` reads, `tolerant` reads alike."""
    strict = _parse_strict(reply or "")
    return strict if strict.decision or parser == "strict" else _parse_tolerant(reply or "")


def _parse_strict(reply: str) -> Reading:
    lines = reply.replace("\r\n", "\n").strip().split("\n")
    if len(lines) != len(LABELS):
        return Reading(error=f"expected 3 lines, found {len(lines)}")
    values = []
    for number, (label, line) in enumerate(zip(LABELS, lines, strict=True), start=1):
        name, _, value = line.partition(":")
        if name != label or not value.strip():
            return Reading(error=f"line {number} is not {label}: and a value")
        values.append(value.strip())
    if (decision := as_decision(values[0])) is None:
        return Reading(error="the decision is not SETTLE, REJECT or PENDING")
    if values[1].upper() not in CONFIDENCES:
        return Reading(error="the confidence is not LOW, MEDIUM or HIGH")
    return Reading(decision, values[1].upper(), values[2])


def _parse_tolerant(reply: str) -> Reading:
    text = after_thinking(_TERMINAL_COLOUR.sub("", reply))
    if not text.strip():
        return Reading(error="no answer outside the reasoning" if reply.strip() else "the reply is empty")
    lines = [line for raw in _TAGGED.sub(r"\n\1: ", text).splitlines() if (line := _undecorated(raw))]
    fields = [*_json_fields(text), *_line_fields(lines)]
    stated = [_decision_in(value) for name, value in fields if name == "decision"]
    if None in stated:
        return Reading(error="the decision is not exactly one of SETTLE, REJECT and PENDING")
    decisions = {*stated, *(_decision_in(value) for name, value in fields if name == "alias")} - {None}
    if not decisions:
        return Reading(error="no decision is stated")
    if len(decisions | set(_second_thoughts(lines))) > 1:
        return Reading(error="the reply states conflicting decisions")
    first = dict(reversed(fields))
    confidence = first.get("confidence", "").strip(" .,;|").upper()
    return Reading(decisions.pop(), confidence if confidence in CONFIDENCES else "", first.get("reason", ""))


def _json_fields(text: str) -> Iterator[tuple[str, str]]:
    for found in json_objects(text):
        for key, value in found.items():
            if name := _FIELDS.get(column_name(key).removeprefix("final_")):
                yield name, value.strip() if isinstance(value, str) else repr(value).replace("'", '"')


def _second_thoughts(lines: list[str]) -> Iterator[Decision | None]:
    """Decisions alone on a line or labelled inside one. They are too weak to be read, but can contradict what is."""
    for line in lines:
        if not re.match(r">|(?:primary[ _])?reason", line, re.IGNORECASE):
            yield from (as_decision(bare or labelled) for bare, labelled in _STRAY.findall(line))


def _line_fields(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Each line that opens with a label. A label alone takes the next line; a reply may open with a bare decision."""
    if lines and as_decision(lines[0].rstrip(".!")):
        yield "decision", lines[0]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if not _LABELLED.fullmatch(line):
            continue
        for part in _NEXT_LABEL.split(re.sub(r"^(?i:(?:my|final) )+", "", line)):
            if match := _LABELLED.fullmatch(part):
                value = match[2] or ("" if _LABELLED.fullmatch(following) else following)
                if value:
                    yield _FIELDS[column_name(match[1])], value.strip(" |")


def _undecorated(line: str) -> str:
    """A line without Markdown, LaTeX, tags, quotation marks and list markers. Struck-out and quoted text stay so."""
    if re.fullmatch(r"\s*```\w*\s*", line) and not as_decision(line.strip("` ")):
        return ""
    line = re.sub(r"</\w+>|<(?:b|strong|em|i|p|br ?/?)>", " ", line.replace("：", ":"))  # noqa: RUF001
    line = " ".join(_EDGE_UNDERSCORES.sub("", _DECORATION.sub("", line)).split())
    return re.sub(r"^(?:#+|[-+•|]|\d{1,2}[.)]) ?", "", line).strip()


def _decision_in(value: str) -> Decision | None:
    """The decision that a value is, allowing an explanation after it, but no condition and no other option."""
    if not (match := _VALUE.fullmatch(value)):
        return None
    decision, rest = as_decision(match[1]), match[2] or ""
    others = {as_decision(word) for word in re.findall(rf"\b(?:{_WORDS})\b", rest)} - {decision}
    return None if others or _HEDGE.match(rest) else decision
