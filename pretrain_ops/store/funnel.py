"""What each step of curation did, in counts. A manifest holds them, and the report draws them."""

from collections import Counter
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from pretrain_ops.progress import plural

BINS_TO_ZERO, MOST_BINS = 20, 40


class _Counts(BaseModel):
    model_config = ConfigDict(defer_build=True)


class RuleCounts(_Counts):
    """The histograms are of the documents that no earlier rule has dropped."""

    dropped: int = 0
    threshold: float | None = None
    kept_bins: Counter[int] = Field(default_factory=Counter[int])
    """Bin 0 starts at the threshold. The bins `-MOST_BINS` and `MOST_BINS` hold all that lies further out."""
    dropped_bins: Counter[int] = Field(default_factory=Counter[int])

    @property
    def bin_width(self) -> float:
        """The threshold alone decides it, so that the histograms of all workers can be added."""
        return abs(self.threshold or 1) / BINS_TO_ZERO

    def add(self, other: "RuleCounts") -> None:
        self.dropped += other.dropped
        self.kept_bins.update(other.kept_bins)
        self.dropped_bins.update(other.dropped_bins)


class StepCounts(_Counts):
    stage: str
    source: str | None = None
    """The source whose own step this is, if it is not one of all sources."""
    reached: Counter[str] = Field(default_factory=Counter[str])
    """The documents that came to it, by source."""
    dropped: Counter[str] = Field(default_factory=Counter[str])
    changed: int = 0
    """The documents that it kept with other text."""
    old_bytes: int = 0
    new_bytes: int = 0
    """The size of all the documents that it kept, before and after it, if it is a step that changes text."""
    counts: Counter[str] = Field(default_factory=Counter[str])
    """The step defines these counters."""
    rules: dict[str, RuleCounts] = Field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.stage} (source {self.source})" if self.source else self.stage

    @property
    def changes(self) -> str:
        """The checks of lost text start after curation, so only this tells of the lines that a step removes."""
        lost = 1 - self.new_bytes / self.old_bytes if self.old_bytes else 0
        said = f", which removes {lost:.1%} of the kept documents' text" if lost >= 0.001 else ""
        return f"{self.changed:,}{said}"

    def add(self, other: "StepCounts") -> None:
        self.reached.update(other.reached)
        self.dropped.update(other.dropped)
        self.changed += other.changed
        self.old_bytes += other.old_bytes
        self.new_bytes += other.new_bytes
        self.counts.update(other.counts)
        for reason, rule in other.rules.items():
            self.rules.setdefault(reason, RuleCounts(threshold=rule.threshold)).add(rule)

    def __str__(self) -> str:
        reached, dropped = self.reached.total(), self.dropped.total()
        by_reason = Counter({reason: rule.dropped for reason, rule in self.rules.items() if rule.dropped})
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in by_reason.most_common(3))
        said = f"{self.name} drops {dropped:,} of {plural(reached, 'document')} ({dropped / (reached or 1):.1%})"
        said += f": {reasons}{', ...' * (len(by_reason) > 3)}" if reasons else ""
        return said + (f"; it changes {self.changes}" if self.changed else "")


class Example(NamedTuple):
    step: int
    """Its place in `Funnel.steps`."""
    reason: str
    is_dropped: bool
    value: float | None
    id: str
    source: str
    text: str
    """Its start, as the step saw it, but with what any step hides replaced."""


class Funnel(_Counts):
    steps: list[StepCounts]
    """Each source's own steps, and then those of all sources."""
    text_bytes: dict[str, int]
    """The size of each curated source's text before curation, by which `validation.max_shrink` goes."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """Hashes of the files that the steps read, and of the code of a user's own."""
    blocklists: list[str] = Field(default_factory=list)
    """The names of the blocklists' stored keys, by which `trace` hides a listed document that another step dropped."""
    examples: list[Example] = Field(default_factory=list)
    """A few documents from either side of each rule."""
