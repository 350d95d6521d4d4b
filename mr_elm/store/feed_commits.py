"""The numbered commits of a change feed: each is applied once, and none is skipped unnoticed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from mr_elm.errors import WrongDeltaError
from mr_elm.store.ledger import Audit
from mr_elm.store.receipts import Receipt
from mr_elm.store.replays import Signature
from mr_elm.tables.feeds import DELTA_COUNTER


@dataclass(frozen=True)
class Commits:
    """What a job saw of a feed. It read the `passed` commits, but left them out of its sums."""

    counter: str = ""  # the column that numbers them
    consecutive: bool = True  # Iceberg's numbers are random
    signatures: dict[int, Signature] = field(default_factory=dict)
    passed: frozenset[int] = frozenset()
    accept_gap: bool = False

    @property
    def fresh(self) -> list[int]:
        return sorted(self.signatures.keys() - self.passed)

    @property
    def hashes(self) -> dict[str, str]:
        """For the receipt."""
        return {str(number): self.signatures[number].content for number in self.fresh}

    def fit(self, past: list[Receipt]) -> bool:
        """Whether the job passed over exactly the commits that these receipts have."""
        return self.passed == self.signatures.keys() & held(past, self.counter).keys()

    def check(self, past: list[Receipt]) -> None:
        """Refuse a commit that has other rows than before, and any gap that is not confirmed."""
        had = held(past, self.counter)
        for number in sorted(self.passed):
            if had[number].commits.get(str(number), "") not in (
                "",
                self.signatures[number].content,
            ):
                raise WrongDeltaError(
                    f"Commit {number} was applied in version {had[number].version}, with other "
                    "rows than this feed has for it. Give all the files of a commit to one update, "
                    f"after a rollback to {had[number].version - 1} if that one lacked some. If "
                    f"this is another table's feed, drop its column {self.counter}."
                )
        if self.accept_gap or not (self.consecutive and self.fresh):
            return
        if had and self.fresh[0] < min(had):
            raise WrongDeltaError(
                f"Commit {self.fresh[0]} is older than the first that the model was given, "
                f"{min(had)}, so its training rows may include it. Start the feed at commit "
                f"{max(had) + 1}, or pass --accept-gap to apply the old commits too."
            )
        top = max(had, default=self.fresh[0])
        steps = pairwise([top, *(number for number in self.fresh if number > top)])
        if gaps := [(low + 1, high - 1) for low, high in steps if high - low > 1]:
            raise WrongDeltaError(
                f"The feed skips {_spans_text(gaps)}. Export it from commit {gaps[0][0]} on. If "
                "what it skips changed no rows of this table, as a compaction does not, pass "
                "--accept-gap."
            )

    def check_start(self, audit: Audit, unique_rows: bool) -> None:
        """Refuse a model's first feed if it seems to repeat the commits that it was trained on.

        Unless `unique_rows`, equal rows prove little. But commit 0 makes the table.
        """
        if self.accept_gap or not (self.fresh and (unique_rows or self.fresh[0] == 0)):
            return
        first = self.signatures[self.fresh[0]]
        if 10 * audit.again > audit.adding or audit.again >= first.rows > 0:
            raise WrongDeltaError(
                f"{audit.again:,} of the feed's {audit.adding:,} new rows are held already, "
                "so it seems to include commits that the model was trained on. Start the feed "
                "after them. If the rows are new, pass --accept-gap."
            )


def held(past: list[Receipt], counter: str) -> dict[int, Receipt]:
    """The commits that a model has, each with the receipt of the delta that brought it."""
    found: dict[int, Receipt] = {}
    for receipt in reversed(past):
        if receipt.counter == counter:
            found |= dict.fromkeys(map(int, receipt.commits), receipt)
        if counter == DELTA_COUNTER and receipt.through is not None:
            return found | dict.fromkeys(range(receipt.through + 1), receipt)
    return found


def listed(numbers: Iterable[int]) -> str:
    """Such as "commits 1 to 3, 7"."""
    spans: list[tuple[int, int]] = []
    for number in sorted(numbers):
        joins = spans and spans[-1][1] == number - 1
        spans.append((spans.pop()[0] if joins else number, number))
    return _spans_text(spans)


def _spans_text(spans: list[tuple[int, int]]) -> str:
    words = [str(low) if low == high else f"{low} to {high}" for low, high in spans]
    noun = "commit" if spans[0][0] == spans[-1][1] else "commits"
    return f"{noun} {', '.join(words[:5])}{', …' if len(words) > 5 else ''}"
