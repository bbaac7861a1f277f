"""The flags that point Megatron-LM at a build's files, and make it blend them by the sources' weights."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pretrain_ops.storage import files
from pretrain_ops.store.manifest import Manifest, RecordFile

DATA_PATH = "--data-path"
SPLIT_FLAGS = {"train": "--train-data-path", "validation": "--valid-data-path", "test": "--test-data-path"}


def data_path_flags(manifest: Manifest, folder: str) -> list[str]:
    """Megatron refuses `--data-path` beside the flag of a split, so a build with held-out files gets one for each."""
    by_split = {
        split: [file for file in manifest.files if file.split == split and file.records] for split in SPLIT_FLAGS
    }
    weights = manifest.weights
    blends = {split: _blend(own, weights if split == "train" else {}, folder) for split, own in by_split.items() if own}
    if blends.keys() == {"train"}:
        return [DATA_PATH, *blends["train"]]
    return [word for split, blend in blends.items() for word in (SPLIT_FLAGS[split], *blend)]


def _blend(record_files: Sequence[RecordFile], weights: Mapping[str, float], folder: str) -> list[str]:
    """Return each file's share and prefix. A source's files divide its weight by their tokens.

    Files without weights get shares too, since Megatron would otherwise stop after one epoch.
    """
    prefixes = [files.join(folder, file.name.rpartition(".")[0]) for file in record_files]
    if len(prefixes) == 1:
        return prefixes
    sizes: Counter[str] = Counter()
    for file in record_files:
        sizes[file.source] += file.bytes
    shares = [weights.get(file.source, sizes[file.source]) * file.bytes / sizes[file.source] for file in record_files]
    total = sum(shares)
    return [word for share, prefix in zip(shares, prefixes, strict=True) for word in (f"{share / total:.10g}", prefix)]
