"""A manifest never changes, so the history holds what happens to a build after it is published.

A project that is moved, or a file that is touched, gives the same build again. The history therefore keeps the manifest
that the last such run would have written, called its description. A damaged manifest is restored from that copy.
"""

import functools
import logging
import re
import time
from datetime import UTC, datetime

from pydantic import Field

from pretrain_ops.errors import ValidationError
from pretrain_ops.storage import files
from pretrain_ops.store.keys import Checksum
from pretrain_ops.store.manifest import Manifest
from pretrain_ops.store.output import Build, Output, load_manifest
from pretrain_ops.store.stored import Stored

logger = logging.getLogger(__name__)

MOST_OCCASIONS = 100


class Occasion(Stored):
    """A run that published a build, or returned to it. A run that changes nothing does not count."""

    at: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))
    reasons: list[str]
    previous_build: str | None = None
    is_experiment: bool = False

    @classmethod
    def of(cls, run: Manifest, is_experiment: bool, **at: str) -> "Occasion":
        return cls(reasons=run.reasons, previous_build=run.previous_build, is_experiment=is_experiment, **at)


class Publication(Stored):
    published_at: float = Field(default_factory=time.time)
    corpus_read_at: float
    """The time at which the last run that gave this build began to read its corpus."""
    is_experiment: bool = False
    """Whether only experiments have published this build."""
    read_at_by_settings: dict[str, float] = Field(default_factory=dict)
    """This holds `corpus_read_at` for each hash of settings that gave this build."""
    records_id: str | None = None
    """A copy of the manifest's, which may be slow to load. The first release stored none."""
    created: str | None = None
    records: int | None = None
    """This and `created` are copies too, for listing the builds."""
    dates: list[str] = Field(default_factory=list)
    """The dates of the runs that gave this build, in order, if the spec's paths have a date."""
    manifest_checksum: str | None = None
    description_checksum: str | None = None
    occasions: list[Occasion] = Field(default_factory=list)
    """The oldest is first. The first release stored none."""

    @property
    def date(self) -> str | None:
        return self.dates[-1] if self.dates else None


def history_files(output: Output, build: Build) -> list[str]:
    return [_publication_path(output, build), description_path(output, build), receipt_path(output, build)]


def last_publication(output: Output, build: Build) -> Publication:
    """Return a build's history. One that was copied in, or whose history is damaged, is dated by its manifest."""
    if publication := Publication.load_if_sound(_publication_path(output, build)):
        return publication
    manifest = Manifest.load_if_sound(build.manifest_path)
    created = datetime.fromisoformat(manifest.created).timestamp() if manifest else 0
    return Publication(
        published_at=created,
        corpus_read_at=created,
        is_experiment=not build.is_published(),
        records_id=manifest.records_id if manifest else None,
        dates=[manifest.date] if manifest and manifest.date else [],
    )


def publications(output: Output) -> dict[Build, Publication]:
    """Return the published builds, the one of the newest corpus first. A backfill or a slow run gives older ones."""
    names = files.list_names(files.join(output.path, "builds"))
    builds = (output.build(name) for name in names if re.fullmatch(r"[0-9a-f]{16}", name))
    published = [(build, last_publication(output, build)) for build in builds if build.is_published()]
    return dict(sorted(published, key=lambda each: _age(each[1]), reverse=True))


def _age(publication: Publication) -> tuple[str, float, float]:
    day_read = datetime.fromtimestamp(publication.corpus_read_at, UTC).date().isoformat()
    return publication.date or day_read, publication.corpus_read_at, publication.published_at


def build_with_settings(output: Output, settings_key: str, date: str | None = None) -> Build | None:
    """Return the build of the newest corpus among those that these settings gave, on this date if one is given."""
    ages = {
        build: (each.date or "", each.read_at_by_settings[settings_key])
        for build, each in publications(output).items()
        if settings_key in each.read_at_by_settings and date in (None, *each.dates)
    }
    return max(ages, key=ages.__getitem__, default=None)


def build_of_date(output: Output, date: str) -> Build | None:
    """Return the newest build that is no experiment among those that runs for this date gave."""
    own = (build for build, each in publications(output).items() if date in each.dates and not each.is_experiment)
    return next(own, None)


def publish(
    output: Output,
    description: Manifest,
    settings_key: str,
    read_at: float,
    is_experiment: bool,
    occasions: list[Occasion],
) -> None:
    """Note this run in the build's history, and write its manifest unless it has a sound one."""
    build = output.build(description.build_id)
    before, manifest = last_publication(output, build), published_manifest(output, build)
    if manifest:
        origin = {name: getattr(manifest, name) for name in ("created", "previous_build", "reasons")}
        description = description.model_copy(update=origin)
    content = description.to_json()
    checksum = Checksum()
    checksum.update(content)
    read_at_by_settings = {settings_key: max(read_at, before.read_at_by_settings.get(settings_key, 0))}
    changes: dict[str, object] = {
        "read_at_by_settings": before.read_at_by_settings | read_at_by_settings,
        "records_id": description.records_id,
        "occasions": occasions,
        "created": description.created,
        "records": sum(file.records for file in description.files),
        "manifest_checksum": _checksum(build.manifest_path) if manifest else str(checksum),
    }
    if description.date and (before.is_experiment or not is_experiment):
        changes["dates"] = sorted({*before.dates, description.date})
    # Neither an experiment nor a slower run may alter what the spec's own last run said of this build.
    if is_experiment == before.is_experiment:
        updates_history = not is_of_later_corpus(before, read_at, description.date)
    else:
        updates_history = before.is_experiment
    if updates_history:
        files.write_if_different(description_path(output, build), content)
        changes |= {"published_at": time.time(), "corpus_read_at": read_at, "is_experiment": is_experiment}
        changes |= {"description_checksum": str(checksum)}
    # The history comes first, so that a kill cannot leave an experiment that passes for the spec's own build.
    files.write_bytes(_publication_path(output, build), before.model_copy(update=changes).to_json())
    if not manifest:
        files.write_bytes(build.manifest_path, content)


def note_unchanged(output: Output, build: Build, settings_key: str, read_at: float) -> None:
    """Note that a run found nothing to change in the latest build. The caller holds the lock for publishing."""
    before = last_publication(output, build)
    times = before.read_at_by_settings | {settings_key: max(read_at, before.read_at_by_settings.get(settings_key, 0))}
    changes = {"published_at": time.time(), "corpus_read_at": read_at, "read_at_by_settings": times}
    files.write_bytes(_publication_path(output, build), before.model_copy(update=changes).to_json())


def is_of_later_corpus(publication: Publication, read_at: float, date: str | None) -> bool:
    """Compare a build with a run by their dates, or else by when they began to read the corpus."""
    if date and publication.date and date != publication.date:
        return date < publication.date
    # A time over an hour ahead is a wrong clock's, and is ignored.
    return read_at < publication.corpus_read_at < time.time() + 3600


def occasions_of(output: Output, build: Build) -> list[Occasion]:
    """Return each time that a build was published. The manifest tells of the first, if the history does not."""
    noted = last_publication(output, build)
    manifest = None if noted.occasions else Manifest.load_if_sound(build.manifest_path)
    return [Occasion.of(manifest, noted.is_experiment, at=manifest.created)] if manifest else noted.occasions


def occasions_after(output: Output, description: Manifest, is_experiment: bool) -> list[Occasion]:
    """Return the occasions that a build has once this run has published it."""
    build = output.build(description.build_id)
    if not (earlier := occasions_of(output, build) if build.is_published() else []):
        return [Occasion.of(description, is_experiment)]
    is_latest = description.previous_build == build.id
    if is_experiment:
        is_news = not (earlier[-1].is_experiment or is_latest)
    else:
        # While `LATEST` is held, each night's run gives a build that is not the latest.
        is_news = all(each.is_experiment for each in earlier) or not (is_latest or _is_newest(output, build))
    return [*earlier, Occasion.of(description, is_experiment)][-MOST_OCCASIONS:] if is_news else earlier


def note_occasion(output: Output, build: Build, reason: str) -> None:
    """Add a line to the history of a published build. The caller holds the lock for publishing."""
    occasions = [*occasions_of(output, build), Occasion(reasons=[reason])][-MOST_OCCASIONS:]
    noted = last_publication(output, build).model_copy(update={"occasions": occasions})
    files.write_bytes(_publication_path(output, build), noted.to_json())


def _is_newest(output: Output, build: Build) -> bool:
    times = {each: noted.published_at for each, noted in publications(output).items() if not noted.is_experiment}
    return max(times, key=times.__getitem__, default=None) == build


def mended_manifest(output: Output, build: Build) -> Manifest:
    """Return the build's manifest, after restoring it if it is damaged. Raise `ValidationError` if that fails."""
    noted = last_publication(output, build)
    if noted.manifest_checksum and not _has_sound_manifest(build, noted):
        if not _has_sound_description(output, build, noted):
            raise ValidationError(f"{build.manifest_path} is damaged. Delete it and build again.")
        logger.warning("%s was damaged, and is restored from the history.", build.manifest_path)
        files.write_bytes(build.manifest_path, files.read_bytes(description_path(output, build)))
    return build.manifest()


def published_manifest(output: Output, build: Build) -> Manifest | None:
    """Return the build's manifest, restored if need be, or None if it has no sound one."""
    try:
        return mended_manifest(output, build) if build.is_published() else None
    except ValidationError:
        logger.warning("%s is damaged, so this run does without it.", build.manifest_path)
        return None


def last_description(output: Output, build: Build) -> Manifest | None:
    """Return the build's manifest with the spec and the corpus files of the last run that gave it."""
    noted = last_publication(output, build)
    if noted.description_checksum != noted.manifest_checksum and _has_sound_description(output, build, noted):
        return load_manifest(description_path(output, build))
    return published_manifest(output, build)


def has_description(output: Output, build: Build) -> bool:
    return _has_sound_description(output, build, last_publication(output, build))


def _has_sound_manifest(build: Build, noted: Publication) -> bool:
    found = _checksum(build.manifest_path)
    return found is not None and found in (noted.manifest_checksum, noted.description_checksum)


def _has_sound_description(output: Output, build: Build, noted: Publication) -> bool:
    return bool(noted.description_checksum) and _checksum(description_path(output, build)) == noted.description_checksum


def _checksum(location: str) -> str | None:
    fingerprint = files.fingerprint(location)
    return _remembered_checksum(location, fingerprint) if fingerprint else None


@functools.lru_cache(maxsize=8)
def _remembered_checksum(location: str, fingerprint: str) -> str:
    return str(Checksum.of_file(location))


def _publication_path(output: Output, build: Build) -> str:
    return output.in_store("history", f"{build.id}.json")


def receipt_path(output: Output, build: Build) -> str:
    return output.in_store("history", f"{build.id}.receipt.json")


def description_path(output: Output, build: Build) -> str:
    return output.in_store("history", f"{build.id}.manifest.json")
