"""The original's file names and side files. Its trainer finds files by rebuilding their tail from its own flags."""

import re
from typing import Any

from pretrain_ops.recipes.xlnet.settings import XLNetSettings

_TAIL = re.compile(
    r"\.bsz-(?P<bsz_per_host>\d+)\.seqlen-(?P<seq_len>\d+)\.reuse-(?P<reuse_len>\d+)\.(?P<uncased>uncased\.)?"
    r"(?P<bi_data>bi|uni)\.alpha-(?P<mask_alpha>\d+)\.beta-(?P<mask_beta>\d+)\.fnp-(?P<num_predict>\d+)"
    r"\.(?:json|tfrecords)$"
)
INFO_PREFIX = "record_info-"
CORPUS_INFO = "corpus_info.json"


def tail(settings: XLNetSettings) -> str:
    return (
        f"bsz-{settings.bsz_per_host}.seqlen-{settings.seq_len}.reuse-{settings.half}."
        f"{'uncased.' if settings.uncased else ''}{'bi' if settings.bi_data else 'uni'}."
        f"alpha-{settings.mask_alpha}.beta-{settings.mask_beta}.fnp-{settings.predictions}"
    )


def records_name(settings: XLNetSettings, split: str, task: int, pass_id: int) -> str:
    return f"{split}-{task}-{pass_id}.{tail(settings)}.tfrecords"


def info_name(records_name: str) -> str:
    return f"{INFO_PREFIX}{records_name.removesuffix('.tfrecords')}.json"


def settings_in(name: str) -> dict[str, Any] | None:
    """Return the settings that a record file's or `record_info` file's name gives, or None for any other name."""
    match = _TAIL.search(name)
    if not match:
        return None
    numbers = {key: int(value) for key, value in match.groupdict().items() if value and value.isdecimal()}
    return {**numbers, "uncased": bool(match["uncased"]), "bi_data": match["bi_data"] == "bi"}


def record_info(settings: XLNetSettings, records_path: str, records: int) -> dict[str, Any]:
    return {"filenames": [records_path], "num_batch": records // settings.bsz_per_host}


def corpus_info(settings: XLNetSettings, vocab_size: int, sp_path: str, input_glob: str) -> dict[str, Any]:
    left_out = {"kind", "num_passes", "seed", "keep_accents", "from_raw_text", "split_long_lines"}
    described = settings.model_dump(exclude=left_out)
    return {"vocab_size": vocab_size, **described, "sp_path": sp_path, "input_glob": input_glob}
