"""Gathers the figures that `templates/build.html` shows as a build's `report.html`."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from pretrain_ops.progress import format_size, plural
from pretrain_ops.recipes import recipe_of
from pretrain_ops.recipes.view import Passage, View
from pretrain_ops.report import plots
from pretrain_ops.report.accounting import describe_tokens, epoch_shares, shares_of_text
from pretrain_ops.report.check import Check
from pretrain_ops.report.curation import funnel_rows, step_figures
from pretrain_ops.report.rendering import render
from pretrain_ops.report.sampling import MOST_TOKENS_SHOWN, Sampler
from pretrain_ops.report.summary import Summary
from pretrain_ops.report.values import describe_values
from pretrain_ops.store.history import Occasion
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.tracing.results import Diff

MOST_VALUES, MOST_WORDS, MOST_IDS = 64, 30, 5
USUAL_BATCH = 256


@dataclass(frozen=True)
class BuildPage:
    manifest: Manifest
    summary: Summary
    previous: Summary | None
    checks: Sequence[Check]
    warnings: Sequence[str]
    trainer_flags: Sequence[str]
    sampler: Sampler
    occasions: Sequence[Occasion]
    diff: Diff | None

    def render(self) -> bytes:
        manifest, text = self.manifest, self.manifest.tally.text
        views, samples = self.sampler.views(), self.sampler.samples()
        return render(
            "report/templates/build.html",
            manifest=manifest,
            summary=self.summary,
            occasions=self.occasions,
            is_experiment=all(each.is_experiment for each in self.occasions),
            diff=self.diff,
            tiles=self._tiles(),
            checks=self.checks,
            warnings=self.warnings,
            text=text,
            funnel=list(funnel_rows(manifest.curation, manifest.tally)) if manifest.curation else [],
            steps=step_figures(manifest.curation) if manifest.curation else [],
            shares_of_text={
                "after curation" if manifest.curation else "in the corpus": text.characters,
                **shares_of_text(text),
            },
            about_tokens=describe_tokens(text, manifest.counts, recipe_of(manifest)),
            views=views,
            plots=self._plots(views),
            samples=samples,
            most_tokens=MOST_TOKENS_SHOWN,
            describe_values=lambda values: describe_values(values, MOST_VALUES),
            faults=[f"{name} could not be read: {fault}" for name, fault in self.sampler.faults.items()],
            previous=self.previous,
            changes=self._changes(self.previous) if self.previous else [],
            left_out=self._left_out(),
            sources=self._sources(),
            unknown_words=Counter(manifest.tally.unknown_words).most_common(MOST_WORDS),
            trainer_flags=" \\\n".join(map(shlex.quote, self.trainer_flags)),
        )

    def _tiles(self) -> Iterator[tuple[str, ...]]:
        """Yield each headline figure with its name, and perhaps a note."""
        summary, record_files = self.summary, self.manifest.files
        splits = ", ".join(f"{count:,} {split}" for split, count in summary.records.items())
        yield (f"{summary.total_records:,}", "records", splits if len(summary.records) > 1 else "")
        if summary.tokens is not None:
            in_records = "tokens" in self.manifest.counts
            yield (f"{summary.tokens:,}", "tokens", "without padding" if in_records else "that the recipe encoded")
        if milliseconds := self.manifest.counts.get("audio_ms"):
            yield (f"{milliseconds / 3_600_000:,.2f}", "hours of audio")
        if frames := self.manifest.counts.get("frames"):
            yield (f"{frames:,}", "frames")
        yield (format_size(summary.bytes), f"in {plural(len(record_files), 'file')}", plural(summary.shards, "shard"))
        batch = self.manifest.layout.get("batch_size", USUAL_BATCH)
        passes = 1 + max((file.pass_id for file in record_files if file.split == "train"), default=0)
        note = f"at batch size {batch:,}" + (f", for each of {passes:,} passes" if passes > 1 else "")
        yield (f"{summary.records.get('train', 0) // (batch * passes):,}", "steps per epoch", note)

    def _plots(self, views: Sequence[View]) -> list[plots.Histogram | plots.Shares | None]:
        shard_bytes = Counter[int]()
        for file in self.manifest.shard_files:
            shard_bytes[file.shard] += file.bytes
        texts = [view for view in views if view.ids]
        padding = [view.padding / (view.padding + len(view.ids)) for view in texts if view.padding is not None]
        masked = [len(view.targets) / len(view.ids) for view in texts if view.targets is not None]
        characters = [len(part.text) for view in views for part in view.parts if isinstance(part, Passage)]
        return [
            plots.histogram("Length in characters", characters, "{:,.0f}".format, "records"),
            plots.histogram("Length in tokens", [len(view.ids) for view in texts], "{:,.0f}".format, "records"),
            plots.histogram("Padding", padding, "{:.1%}".format, "records"),
            plots.histogram("Mask rate", masked, "{:.1%}".format, "records"),
            plots.shares("Label balance", Counter(view.label for view in views if view.label)),
            plots.histogram("Shard size", list(shard_bytes.values()), format_size, "shards"),
        ]

    def _changes(self, before: Summary) -> list[list[str]]:
        now, count = self.summary, "{:,}".format
        figures: list[tuple[str, float | None, float | None, Callable[[float], str]]] = [
            ("Records", before.total_records, now.total_records, count),
            ("Tokens", before.tokens, now.tokens, count),
            ("Size", before.bytes, now.bytes, format_size),
            ("Shards", before.shards, now.shards, count),
            ("Corpus files", before.corpus_files, now.corpus_files, count),
            ("Corpus size", before.corpus_bytes, now.corpus_bytes, format_size),
            ("Unknown text", before.unknown_text_rate, now.unknown_text_rate, "{:.3%}".format),
            ("Dropped inputs", before.dropped, now.dropped, count),
        ]
        rows = [
            [name, show(old), show(new), f"{new / old - 1:+.1%}" if old and old != new else ""]
            for name, old, new, show in figures
            if old is not None and new is not None
        ]
        return rows + [[key, old, new, ""] for key, (old, new) in now.settings_unlike(before).items()]

    def _sources(self) -> list[list[str]]:
        if "sources" not in self.manifest.spec["corpus"]:
            return []
        shares = epoch_shares(self.manifest.sources)
        return [
            [
                name,
                *(f"{count:,}" for count in (source.documents, source.tokens, source.records)),
                f"{shares[name].tokens:.1%}",
                f"{shares[name].repeats:,.2f}",
                f"{source.unknown_rate:.3%}",
                f"{source.dropped:,}",
            ]
            for name, source in self.manifest.sources.items()
        ]

    def _left_out(self) -> list[list[str]]:
        tally = self.manifest.tally
        rows = [
            [
                f"{how}: {reason}",
                f"{each.count:,}",
                f"{each.count / (tally.inputs or 1):.2%}",
                ", ".join(each.ids[:MOST_IDS]),
            ]
            for how, by_reason in (("Dropped", tally.dropped), ("Filtered", tally.filtered))
            for reason, each in by_reason.items()
        ]
        if tally.curated:
            rows.append(
                [
                    "Removed by curation, or from the validation split as a copy of a training document",
                    f"{tally.curated:,}",
                    f"{tally.curated / tally.inputs:.2%}",
                    "See dropped/",
                ]
            )
        return rows + [
            [f"Skipped: {what}", plural(each.count, "file"), "", ", ".join(each.ids[:MOST_IDS])]
            for what, each in self.manifest.skipped.items()
        ]
