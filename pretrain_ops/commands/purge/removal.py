"""Removing what a search has found. Each step can be done again, so a purge that was killed is finished by the next."""

from collections.abc import Collection, Sequence, Set
from dataclasses import replace

from pretrain_ops.commands.purge.search import Search
from pretrain_ops.curation.blocklist import IS_BLANKED
from pretrain_ops.documents.archives import SEPARATOR
from pretrain_ops.documents.listing import current_fingerprint
from pretrain_ops.documents.purged import Purged
from pretrain_ops.pipeline.curate.measures import has_measure_or_text
from pretrain_ops.pipeline.curate.stage import CURATED, MEASURES
from pretrain_ops.pipeline.split.stage import DOWNLOADS
from pretrain_ops.pipeline.stages import STAGES
from pretrain_ops.pipeline.validate.stage import FAILURE_REPORTS, Validate
from pretrain_ops.retention.collect import keep_only
from pretrain_ops.retention.removal import RUN_FOLDERS, Removal
from pretrain_ops.sharding.stored_blocks import sealed, stored_block
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.claims import all_claims, release
from pretrain_ops.store.history import last_description
from pretrain_ops.store.output import Build, Output
from pretrain_ops.store.pins import read_hold, set_hold, set_pinned


def remove_found(spec: Spec, search: Search, kept: Sequence[Build], latest: Build | None) -> None:
    """Remove the builds and stored text that a search found. The caller must hold the output's lock."""
    output = Output(spec.output)
    tainted = {name.partition(SEPARATOR)[0] for name in search.files}
    matched = search.purged.matched_keys | search.matched_keys
    # This is saved first, since copies can only be recognised while the documents' text still exists.
    replace(search.purged, files=search.purged.files | tainted, matched_keys=matched).keep(output)
    if latest:
        if (hold := read_hold(output)) and hold.build_id != latest.id:
            set_hold(output, latest)
        output.set_latest(latest.id)
    for build in search.holdings.keys() - set(kept):
        set_pinned(output, build, False)
    for name, claim in all_claims(output).items():
        if not {build.id for build in kept}.intersection(claim.builds):
            release(output, name)
    Removal().remove([*_of_unfinished_runs(output), *_downloads(output, kept, tainted)])
    keep_only(spec, STAGES, kept)
    # The result of the last curation quotes documents. What it was made from stays, so the next one is quick.
    results = output.in_store("curated")
    Removal().remove([file.location for file in CURATED.find(output) if files.parent(file.location) == results])
    _blank_blocks(output, search.purged, search.blocks)


def _of_unfinished_runs(output: Output) -> list[str]:
    """Return the task results and failure reports, which may quote documents, except those that training needs."""
    found = (file.location for folder in (*RUN_FOLDERS, FAILURE_REPORTS) for file in folder.find(output))
    return [each for each in found if not files.base_name(each).startswith((Validate.task_id, "job.json"))]


def _downloads(output: Output, kept: Sequence[Build], tainted: Collection[str]) -> list[str]:
    """Return all downloads but those that a kept build has read as they are now, and found no such document in."""
    inputs = (file for build in kept if (built := last_description(output, build)) for file in built.inputs)
    clean = {
        files.parent(file.path)
        for file in inputs
        if file.url and file.url not in tainted and current_fingerprint(file.path) == file.fingerprint
    }
    found = (file.location for file in DOWNLOADS.find(output))
    return [
        each for each in found if files.parent(each) not in clean or files.base_name(each).startswith(".unfinished")
    ]


def _blank_blocks(output: Output, purged: Purged, names: Set[str]) -> None:
    """Blank the documents in these blocks. Numeric measures stay, so that the next build still finds duplicates."""
    measures = (file.location for file in MEASURES.find(output) if file.key in names)
    Removal().remove([location for location in measures if has_measure_or_text(IS_BLANKED, location)])
    for name in names:
        location = stored_block(output.text_folder, name)
        if files.is_file(location) and (blanked := purged.blank(files.read_bytes(location))):
            files.write_bytes(location, sealed(name, blanked))
