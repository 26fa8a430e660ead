"""Visit every state that two workers, two invoices and one payment can reach, and check what must hold in each.

Only the surroundings are modelled. Each step of a worker is the function in `steps` that mode v3 runs, on a real
SQLite ledger. Those are deterministic, so each is run once for each distinct input and its result is remembered.

Hearing a provider changes nothing outside the worker. So a state holds, for each worker, the set of all jobs that it
could have by now, and the worker may write any finished one. That covers every order of the answers without listing it.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from irrevocable.errors import InputError
from irrevocable.settlement.machine import steps, surroundings
from irrevocable.settlement.machine.ledger import SCHEMA, Ledger
from irrevocable.settlement.machine.surroundings import INVOICES, PROVIDERS, Bound, Chain
from irrevocable.settlement.machine.verifier import ALL_CHECKS

MAX_STATES = 2_000_000
NOT_FINAL = "an invoice is settled without a final payment"
TWICE = "one payment is credited twice"

Value = TypeVar("Value", bound=Hashable)


@dataclass(frozen=True)
class Exploration:
    """What was visited. With a `violation`, the search stopped there, and `trace` is a short way to it.

    Attributes:
        decisions: the distinct sets of ledger rows and answers on which the verifier ran.
        settled_states: those in which an invoice is settled; with none, the search would prove nothing.
    """

    states: int
    transitions: int
    decisions: int
    settled_states: int
    violation: str = ""
    trace: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.violation:
            return f"No violation in {self.states:,} states and {self.transitions:,} transitions."
        numbered = (f"{number:3}. {event}" for number, event in enumerate(self.trace, start=1))
        return "\n".join([f"Counter-example: {self.violation}.", *numbered])


def explore(bound: Bound, checks: frozenset[str] = ALL_CHECKS, schema: str = SCHEMA) -> Exploration:
    """Search breadth first."""
    with closing(Ledger(schema=schema)) as ledger:
        return _Explorer(bound, checks, ledger).search()


class _Numbered(Generic[Value]):
    """Gives each distinct value a number, so that a state is a few small integers."""

    def __init__(self) -> None:
        self.values: list[Value] = []
        self.numbers: dict[Value, int] = {}

    def __call__(self, value: Value) -> int:
        number = self.numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number

    def __getitem__(self, number: int) -> Value:
        return self.values[number]


class _World(NamedTuple):
    chain: int
    ledger: int
    released: int  # how often a worker has been told to release the goods
    workers: tuple[int, ...]  # a set of jobs each; an idle worker's is empty

    def key(self) -> tuple[int, ...]:
        """The workers run the same code, so a state and its mirror image are one."""
        return (self.chain, self.ledger, self.released, *sorted(self.workers))


class _Move(NamedTuple):
    story: str
    worker: int | None = None
    begun: int | None = None  # the job that the worker starts
    written: int | None = None  # or the one that it writes


class _Explorer:
    def __init__(self, bound: Bound, checks: frozenset[str], ledger: Ledger) -> None:
        self.bound, self.checks, self.ledger = bound, checks, ledger
        self.chains, self.rows = _Numbered[Chain](), _Numbered[tuple[str, ...]]()
        self.jobs = _Numbered[tuple[steps.Gathering | steps.Checked, int]]()  # with the lies that each was told
        self.sets = _Numbered[frozenset[int]]()
        self.images: dict[int, bytes] = {}
        self.idle = self.sets(frozenset())
        self.chain_moves, self.worker_moves = cache(self._chain_moves), cache(self._worker_moves)
        self.begin, self.hear, self.write = cache(self._begin), cache(self._hear), cache(self._write)
        self.check, self.heard, self.widen = cache(self._check), cache(self._heard), cache(self._widen)

    def search(self) -> Exploration:
        start = _World(self.chains(Chain()), self._snapshot(), 0, (self.idle, self.idle))
        came_from: dict[tuple[int, ...], tuple[_World, _Move] | None] = {start.key(): None}
        queue, transitions, settled, violation = deque([start]), 0, 0, ""
        while queue and not violation:
            world = queue.popleft()
            settled += world.released > 0
            if world.released > 1:
                violation = TWICE
            elif world.released and not surroundings.is_final(self.chains[world.chain], self.bound):
                violation = NOT_FINAL
            for move, after in () if violation else self._moves(world):
                transitions += 1
                if (key := after.key()) not in came_from:
                    came_from[key] = (world, move)
                    queue.append(after)
            if len(came_from) > MAX_STATES:
                raise InputError(f"this bound has more than {MAX_STATES:,} states; lower blocks or reorgs.")
        path = []
        while violation and (step := came_from[world.key()]):
            path.append((step[1], world.chain))
            world = step[0]
        decisions = self.check.cache_info().currsize
        return Exploration(len(came_from), transitions, decisions, settled, violation, self._tell(path[::-1]))

    def _moves(self, world: _World) -> Iterator[tuple[_Move, _World]]:
        chain, ledger, released, workers = world
        for move, after in self.chain_moves(chain):
            yield move, _World(after, ledger, released, tuple(self.widen(jobs, after) for jobs in workers))
        for worker, jobs in enumerate(workers):
            for move, then, rows, release in self.worker_moves(worker, jobs, chain, ledger):
                yield move, _World(chain, rows, released + release, (*workers[:worker], then, *workers[worker + 1 :]))

    def _chain_moves(self, chain: int) -> list[tuple[_Move, int]]:
        events = surroundings.chain_events(self.chains[chain], self.bound)
        return [(_Move(story), self.chains(after)) for story, after in events]

    def _worker_moves(self, worker: int, jobs: int, chain: int, rows: int) -> list[tuple[_Move, int, int, bool]]:
        moves = []
        for invoice in INVOICES if jobs == self.idle else ():
            job = self.begin(invoice, rows)
            move = _Move(f"reads the ledger for invoice {invoice}", worker, begun=job)
            moves.append((move, self.widen(self.sets(frozenset([job])), chain), rows, False))
        for job in sorted(self.sets[jobs]):
            if isinstance(state := self.jobs[job][0], steps.Checked):
                outcome, after = self.write(job, rows)
                move = _Move(f"writes: invoice {state.request.invoice.id} gets {outcome.decision}", worker, written=job)
                moves.append((move, self.idle, after, outcome.decision == "SETTLE"))
        return moves

    def _widen(self, jobs: int, chain: int) -> int:
        """These jobs, and all that they can become while the chain stands still."""
        found = set(pending := list(self.sets[jobs]))
        while pending:
            new = {after for _, after in self.heard(pending.pop(), chain)} - found
            found |= new
            pending += new
        return self.sets(frozenset(found))

    def _heard(self, job: int, chain: int) -> list[tuple[str, int]]:
        state, lies = self.jobs[job]
        if isinstance(state, steps.Checked):
            return []
        possible = surroundings.answers(PROVIDERS[len(state.providers)], self.chains[chain], self.bound)
        return [(one.story, self.hear(job, one)) for one in possible if lies + one.lie <= self.bound.liars]

    def _begin(self, invoice: str, rows: int) -> int:
        return self.jobs((steps.begin(surroundings.request(invoice, self.bound), self._restored(rows)), 0))

    def _hear(self, job: int, answer: surroundings.Answer) -> int:
        state, lies = self.jobs[job]
        assert isinstance(state, steps.Gathering)
        state = steps.hear(state, answer.provider)
        return self.check(state) if len(state.providers) == len(PROVIDERS) else self.jobs((state, lies + answer.lie))

    def _check(self, state: steps.Gathering) -> int:
        return self.jobs((steps.check(state, self.checks), 0))

    def _write(self, job: int, rows: int) -> tuple[steps.Outcome, int]:
        state, _ = self.jobs[job]
        assert isinstance(state, steps.Checked)
        return steps.write(state, self._restored(rows)), self._snapshot()

    def _restored(self, rows: int) -> Ledger:
        self.ledger.connection.deserialize(self.images[rows])
        return self.ledger

    def _snapshot(self) -> int:
        rows = self.rows(tuple(sorted(self.ledger.connection.iterdump())))
        self.images.setdefault(rows, self.ledger.connection.serialize())
        return rows

    def _tell(self, path: list[tuple[_Move, int]]) -> tuple[str, ...]:
        """A path of (move, chain after it) in words, with the answers behind each write put where they were heard."""
        lines: list[list[str]] = []
        histories: dict[int, dict[int, list[tuple[int, str]]]] = {}  # worker, job: when it heard what
        for move, chain in path:
            lines.append([move.story if move.worker is None else f"worker {move.worker + 1} {move.story}"])
            if move.worker is not None and move.begun is not None:
                histories[move.worker] = {move.begun: []}
            elif move.worker is not None and move.written is not None:
                for position, story in histories.pop(move.worker)[move.written]:
                    lines[position].append(f"worker {move.worker + 1} {story}")
            for history in histories.values():
                for job in (known := list(history)):
                    for story, after in self.heard(job, chain):
                        if after not in history:
                            history[after] = [*history[job], (len(lines) - 1, story)]
                            known.append(after)
        return tuple(line for group in lines for line in group)
