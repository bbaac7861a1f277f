"""The tokenizer that is saved with the finished model."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import transformers

from pretrain_ops.recipes.tokenizer_files import CONFIG, tokenizer_files
from pretrain_ops.tokenization.loading import load_stored
from pretrain_ops.training.job import TrainingData
from pretrain_ops.training.published import PublishedModel

logger = logging.getLogger(__name__)

_SAMPLE = "It's 12345 o'clock,\n\n  (said Zoe\u0308) in the CAF\u00c9: x=f(y);\n"


def model_tokenizer(
    data: TrainingData, config: Any, positions: int | None, weights: PublishedModel | None
) -> dict[str, bytes]:
    """Return the build's tokenizer as `transformers` saves it, with the chat template of the starting weights."""
    assert data.tokenizer
    ours = load_stored(data.tokenizer_path, data.tokenizer.key)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in tokenizer_files(ours, data.recipe, data.tokenizer.special_ids, positions).items():
            Path(folder, name).write_bytes(content)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        if weights:
            tokenizer.chat_template = weights.text("chat_template.jinja") or (weights.json(CONFIG) or {}).get(
                "chat_template"
            )
        tokenizer.save_pretrained(folder)  # Some architectures load only the tokenizer.json that this adds.
        beside_model = transformers.AutoTokenizer.from_pretrained(folder, config=config)
        if beside_model.encode(_SAMPLE) != tokenizer.encode(_SAMPLE):
            logger.warning(
                "For a %s model, AutoTokenizer chooses %s, which splits text differently from this build's tokenizer. "
                "Load the finished model's tokenizer with transformers.%s.from_pretrained.",
                *(config.model_type, type(beside_model).__name__, type(tokenizer).__name__),
            )
        return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
