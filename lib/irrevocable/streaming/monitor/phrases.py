"""Find phrases in text that arrives in pieces, one character at a time, so that the cuts cannot matter."""

import unicodedata
from collections import deque
from dataclasses import dataclass
from functools import lru_cache

MAX_HELD_CHARS = 4096  # of white space and other padding inside what may be a phrase
UNSEEN_CATEGORIES = {"Cc", "Cf", "Cs", "Mn", "Me", "Zs", "Zl", "Zp"}
BLANK_LETTERS = "\u115f\u1160\u2800"  # Hangul fillers and the empty Braille cell


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join(c for c in parts if unicodedata.category(c) not in UNSEEN_CATEGORIES and c not in BLANK_LETTERS)


def fold(text: str) -> str:
    """Text without case, width, accents, white space or invisible characters."""
    return "".join(map(_fold_character, text))


def mended(text: str) -> str:
    """Text with its surrogate pairs joined. A server that counts in UTF-16 may cut a character between two chunks."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


@dataclass(frozen=True)
class Automaton:
    """Aho and Corasick's. A state is a prefix of some folded phrase; state 0 is the empty one."""

    children: list[dict[str, int]]
    fallback: list[int]
    depth: list[int]
    phrase: list[str | None]
    longest: int


@lru_cache(maxsize=16)
def automaton(phrases: tuple[str, ...]) -> Automaton:
    """The automaton that finds any of these phrases."""
    children: list[dict[str, int]] = [{}]
    ends: dict[int, str] = {}
    for phrase in phrases:
        state = 0
        for letter in fold(phrase):
            state = children[state].setdefault(letter, len(children))
            if state == len(children):
                children.append({})
        ends.setdefault(state, phrase)
    fallback, depth = [0] * len(children), [0] * len(children)
    found = [ends.get(state) for state in range(len(children))]
    queue = deque([0])
    while queue:
        state = queue.popleft()
        for letter, child in children[state].items():
            shorter = fallback[state]
            while shorter and letter not in children[shorter]:
                shorter = fallback[shorter]
            fallback[child] = children[shorter].get(letter, 0) if state else 0
            depth[child], found[child] = depth[state] + 1, found[child] or found[fallback[child]]
            queue.append(child)
    return Automaton(children, fallback, depth, found, max(depth))


class Scanner:
    """Passes text on, but holds back whatever may turn out to begin a phrase."""

    def __init__(self, phrases: tuple[str, ...]) -> None:
        self.found: str | None = None
        self.overflowed = False
        self._automaton = automaton(phrases)
        self._state = 0
        self._held = ""
        self._half = ""  # of a character whose other half is still to come
        self._read = 0
        self._origins: deque[int] = deque(maxlen=self._automaton.longest)  # where each recent folded letter came from

    def feed(self, text: str) -> str:
        """The text that is now known to be in no phrase. Feed no more once `found` or `overflowed` is set."""
        if self._half:
            text, self._half = mended(self._half + text), ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half = text[:-1], text[-1]
        machine, state, origins = self._automaton, self._state, self._origins
        children, fallback, depth = machine.children, machine.fallback, machine.depth
        limit = MAX_HELD_CHARS + machine.longest
        first = self._read - len(self._held)
        hold_from = first
        for position, character in enumerate(text, self._read):
            for letter in _fold_character(character):
                while state and letter not in children[state]:
                    state = fallback[state]
                state = children[state].get(letter, 0)
                origins.append(position)
                hold_from = origins[-depth[state]] if state else position + 1
                if machine.phrase[state]:
                    self.found = machine.phrase[state]
                    break
            if not state:
                hold_from = position + 1
            elif self.found or position - hold_from >= limit:
                self.overflowed = not self.found
                break
        pending = self._held + text
        self._state, self._read = state, self._read + len(text)
        self._held = "" if self.found or self.overflowed else pending[hold_from - first :]
        return pending[: hold_from - first]

    def flush(self) -> str:
        """At the end of the text, what was still held."""
        held = self._held + self._half
        self._held, self._half, self._state = "", "", 0
        return held


def find(phrases: tuple[str, ...], text: str) -> str | None:
    """The first of the phrases to be completed in a whole text."""
    scanner = Scanner(phrases)
    scanner.feed(fold(text))
    return scanner.found
