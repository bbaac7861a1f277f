"""Reading every record of a set of files."""

from collections import Counter
from collections.abc import Sequence
from typing import IO, cast

from pretrain_ops.containers import container_for
from pretrain_ops.containers.compressed_copies import absence_fault
from pretrain_ops.containers.errors import UnreadableRecord
from pretrain_ops.progress import report
from pretrain_ops.recipes import AnyRecipe
from pretrain_ops.recipes.base import Recipe, RowChecker, rows_to_check
from pretrain_ops.recipes.protocols import ChecksRowOrder
from pretrain_ops.records.schema import count_of
from pretrain_ops.runners.jobs import Job, Runner, Work
from pretrain_ops.storage import files
from pretrain_ops.store import companions
from pretrain_ops.store.checksummed_file import ChecksummedFile
from pretrain_ops.store.manifest import ALL_SHARDS, DEFAULT_RECORD_FORMAT, RecordFile, TokenizerFile
from pretrain_ops.store.shards import Sidecar
from pretrain_ops.store.stored import Stored


class FileVerdict(Stored):
    problem: str | None
    counts: dict[str, int]


class FileCheck(Job[FileVerdict]):
    """Read one file whole, and compare it with what is claimed of it."""

    path: str
    recipe: AnyRecipe
    vocab_size: int
    special_ids: dict[str, int]
    records: int | None
    checksum: str | None = None
    companion_checksum: str | None = None
    file_bytes: int = 0
    record_format: str = DEFAULT_RECORD_FORMAT
    is_shuffled: bool = False

    @classmethod
    def of(
        cls, file: RecordFile | Sidecar, path: str, recipe: Recipe, tokenizer: TokenizerFile, record_format: str
    ) -> "FileCheck":
        facts = tokenizer.model_dump(include={"vocab_size", "special_ids"}) | {"record_format": record_format}
        facts["is_shuffled"] = isinstance(file, RecordFile) and file.shard == ALL_SHARDS
        facts["companion_checksum"] = file.companion_checksum
        return cls(
            path=path, recipe=recipe, records=file.records, checksum=file.checksum, file_bytes=file.bytes, **facts
        )

    def __str__(self) -> str:
        return self.path

    def warm_up(self) -> None:
        container_for(self.record_format).load(self.recipe.features(self.vocab_size))
        self.recipe.row_checker(self.special_ids)

    def __call__(self) -> FileVerdict:
        return self.verdict(shows_progress=True)

    def verdict(self, shows_progress: bool) -> FileVerdict:
        if not files.is_file(self.path):
            return self._failed(absence_fault(self.path))
        container, is_foreign = container_for(self.record_format).of_file(self.path), self.checksum is None
        if is_foreign and (fault := container.check(self.path)):
            return self._failed(fault)
        checker, records = self._checker(), 0
        schema = self.recipe.features(self.vocab_size)
        with files.open_to_read(self.path) as opened:
            file = ChecksummedFile(opened, lambda size: report(read=size if shows_progress else 0))
            try:
                for rows in container.read(cast(IO[bytes], file), schema):
                    records += count_of(rows)
                    if problem := checker.check(rows_to_check(rows, schema)):
                        return self._failed(problem)
            except UnreadableRecord as damage:
                return self._failed(container.check(self.path) or str(damage))
            checksum = file.finish()
        if self.records is not None and records != self.records:
            cause = "it was cut off between records" if records < self.records else "records were added"
            return self._failed(f"it has {records} records, but {self.records} were written; {cause}")
        if not records and not self.recipe.may_write_empty_files:
            return self._failed("it has no records; its text was too short to give any")
        if not is_foreign and (self.checksum, self.companion_checksum) != (
            str(checksum),
            companions.checksum(self.path),
        ):
            return self._failed("its records are sound, but are not the ones that were written (the checksum differs)")
        return FileVerdict(problem=None, counts={**checker.counts, "records": records})

    @property
    def size(self) -> int:
        return self.file_bytes

    def input_fingerprint(self) -> str | None:
        return companions.fingerprint(self.path)

    def counters(self, result: FileVerdict) -> dict[str, int]:
        return {"files": 1, "records": result.counts.get("records", 0)}

    def _checker(self) -> RowChecker:
        if self.is_shuffled and isinstance(self.recipe, ChecksRowOrder):
            return self.recipe.shuffled_row_checker(self.special_ids)
        return self.recipe.row_checker(self.special_ids)

    def _failed(self, problem: str) -> FileVerdict:
        return FileVerdict(problem=f"{self.path}: {problem}", counts={})


class Findings(Stored):
    verdicts: list[FileVerdict]

    @property
    def problems(self) -> list[str]:
        return [verdict.problem for verdict in self.verdicts if verdict.problem]

    @property
    def counts(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for verdict in self.verdicts:
            total.update(verdict.counts)
        return total


def check_files(checks: Sequence[FileCheck], runner: Runner) -> Findings:
    return Findings(verdicts=runner.run(Work("Validating", "files", checks, step="validate")))
