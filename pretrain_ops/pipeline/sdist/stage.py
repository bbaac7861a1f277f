"""The `build_sdist` stage."""

from typing import TYPE_CHECKING, Any

from pretrain_ops.pipeline.stage import BuildStage, Run
from pretrain_ops.retention.ownership import Needs, OwnedFile, OwnedFolder
from pretrain_ops.spec import Spec
from pretrain_ops.spec.runner import PipelineSettings

if TYPE_CHECKING:
    from pretrain_ops.pipeline.sdist.build_sdist import Sdist

SDISTS = OwnedFolder("store/sdists", ["{key}/pretrain_ops-{name}.tar.gz"])


class BuildSdist(BuildStage["Sdist"]):
    """Packages the running code as an sdist, which remote workers install."""

    task_id = "build_sdist"
    stores = (SDISTS,)

    def is_needed_by_commands(self, spec: Spec) -> bool:
        """Local workers are forked, so they need no sdist. A training on Vertex AI builds its own."""
        return isinstance(spec.runner, PipelineSettings)

    def run(self, run: Run) -> "Sdist":
        from pretrain_ops.pipeline.sdist.build_sdist import build_sdist

        return build_sdist(run.spec)

    def summary(self, run: Run, result: "Sdist") -> dict[str, Any]:
        return result.model_dump()

    def unneeded_files(self, needs: Needs) -> list[OwnedFile]:
        from pretrain_ops.runners import sdist

        if not (expired := list(SDISTS.expired(needs.output))):
            return []
        current_code = sdist.key_of_files(sdist.sdist_members(needs.spec))
        return [file for file in expired if file.key != current_code]


STAGE = BuildSdist()
