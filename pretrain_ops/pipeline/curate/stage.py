"""The `curate_corpus` stage."""

import logging
from typing import TYPE_CHECKING, Any

from pretrain_ops.pipeline.curate import CURATE_VERSION
from pretrain_ops.pipeline.stage import BuildStage, Run
from pretrain_ops.retention.ownership import Needs, OwnedFile, OwnedFolder
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.history import last_description

if TYPE_CHECKING:
    from pretrain_ops.pipeline.curate.result import CuratedCorpus

logger = logging.getLogger(__name__)

MEASURES = OwnedFolder("store/measures", ["{prefix}/{key}.{id}"])
CURATED = OwnedFolder("store/curated", ["{key}.json", "pieces/{key}.json", "inputs/{key}"])
DUPLICATES = OwnedFolder("store/duplicates", ["{key}/{name}"])


class Curate(BuildStage["CuratedCorpus"]):
    """Filters, deduplicates and cleans the documents, measuring only what is new."""

    task_id = "curate_corpus"
    gives = "documents"
    stores = (MEASURES, CURATED, DUPLICATES)
    version = CURATE_VERSION
    uses_runner = True

    def is_needed(self, spec: Spec) -> bool:
        return bool(spec.curation_steps)

    def run(self, run: Run) -> "CuratedCorpus":
        from pretrain_ops.pipeline.curate.curate_corpus import curate_corpus

        run.start_reading_corpus()
        curated = curate_corpus(run.spec)
        if not run.is_plan:
            for step in curated.funnel.steps:
                logger.info("%s", step)
        return curated

    def summary(self, run: Run, result: "CuratedCorpus") -> dict[str, Any]:
        return {"dropped": [[step.name, step.dropped.total()] for step in result.funnel.steps]}

    def unneeded_files(self, needs: Needs) -> list[OwnedFile]:
        """Return what the spec's latest curation does not use. If its steps have not run yet, they may use anything."""
        if needs.is_experiment or any(claim.text for claim in needs.claims):
            return []
        found = [file for folder in self.stores for file in folder.find(needs.output)]
        if not found or not self.is_needed(needs.spec):
            return found
        used = _used_names(needs)
        return [file for file in found if used and not _is_used(file, used)]


def _is_used(file: OwnedFile, used: set[str]) -> bool:
    """Dedup's last round removes the `found-*` files of the earlier rounds, unless it is killed first."""
    name, folder = files.base_name(file.location), files.base_name(files.parent(file.location))
    return name in used or (folder in used and not name.startswith("found-"))


def _used_names(needs: Needs) -> set[str]:
    from pretrain_ops.pipeline.curate.jobs import CuratedPiece, piece_path
    from pretrain_ops.pipeline.curate.result import load_result, matches_path, result_path

    if not (curated := load_result(needs.spec)):
        return set()
    paths = [piece_path(needs.output, key) for key in curated.pieces]

    def measures(path: str) -> list[str]:
        return piece.used if (piece := CuratedPiece.load_if_sound(path)) else []

    used = {name for names in files.concurrently(measures, paths, needs.output.path) for name in names}
    for build in needs.builds:
        if (built := last_description(needs.output, build)) and built.curation:
            used.update(built.curation.blocklists)
    paths += [result_path(needs.spec), matches_path(needs.spec)]
    return used.union(map(files.base_name, paths), curated.rounds, curated.step_inputs)


def curated_by(run: Run) -> "CuratedCorpus | None":
    """Return this stage's result, if the run's spec has the stage."""
    if not run.spec.curation_steps:
        return None
    from pretrain_ops.pipeline.curate.result import CuratedCorpus

    return run.take("documents", CuratedCorpus)


def curate_again(spec: Spec) -> "CuratedCorpus | None":
    """Store again whatever is missing of the curated text, for a later stage that has found some damaged."""
    if not spec.curation_steps:
        return None
    from pretrain_ops.pipeline.curate.curate_corpus import curate_corpus

    return curate_corpus(spec)


STAGE = Curate()
