"""The `language` step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from pretrain_ops.curation.base import Filter, Measures, Rule
from pretrain_ops.curation.fasttext.model import DISTRIBUTION, language_model, loaded, scores
from pretrain_ops.curation.fasttext.model_file import read_model
from pretrain_ops.errors import InputError
from pretrain_ops.settings import Integer, ModelLocation, Number, Text, suggest

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pretrain_ops.curation.batch import Batch

_PASSAGE_BYTES = 128


def _as_codes(codes: Any) -> Any:
    """Accept one code or a list. YAML reads Norwegian's `no` as false, so that is turned back."""
    return ["no" if code is False else code for code in (codes if isinstance(codes, list) else [codes])]


class Language(Filter):
    """Keeps the documents in some languages."""

    keep: Annotated[list[Text], BeforeValidator(_as_codes, json_schema_input_type=list[str] | str)] = Field(
        ["en"], min_length=1, description="The model's codes of the languages to keep."
    )
    min_score: Number = Field(0.65, ge=0, le=1, description="The least probability of the likeliest language.")
    path: ModelLocation | None = Field(
        None, description="A fastText model in place of `lid.176.ftz`: a file, or `hf:owner/name/file`."
    )
    sample_bytes: Annotated[Integer, Field(ge=256)] | None = Field(
        1024, description="The most to read of a document, in evenly spread passages. Null reads all of it."
    )

    verdict_settings = ("keep", "min_score")
    requirements = (DISTRIBUTION,)

    def read_inputs(self, output: str) -> Mapping[str, bytes]:
        content, known = read_model(self.path or language_model(), self.kind)
        for code in self.keep:
            if code not in known:
                raise InputError(f"curate: {self.kind}: the model has no language '{code}'; {suggest(code, known)}")
        return {"path": content} if self.path else {}

    def warm_up(self) -> None:
        loaded(self.inputs["path"] if self.path else language_model())

    def measure(self, batch: Batch) -> Measures:
        location = self.inputs["path"] if self.path else None
        languages, score = likeliest_languages(batch, range(len(batch)), location, self.sample_bytes)
        return {"language": languages, "score": score}

    def rules(self, measures: Measures) -> Iterator[Rule]:
        import numpy as np

        yield Rule("other_language", ~np.isin(measures["language"], [code.encode() for code in self.keep]))
        yield Rule.below("low_language_score", measures["score"], self.min_score)

    def counts(self, measures: Measures, reached: NDArray[np.bool_]) -> Mapping[str, int]:
        return Counter(code.decode() for code in measures["language"][reached].tolist())


def likeliest_languages(
    batch: Batch, documents: Iterable[int], location: str | None, sample_bytes: int | None
) -> tuple[NDArray[np.bytes_], NDArray[np.float64]]:
    """Return the code and the probability of each of these documents' languages."""
    import numpy as np

    model, found = loaded(location or language_model()), []
    for index in documents:
        text = _sample(batch.data[batch.starts[index] : batch.ends[index]].tobytes(), sample_bytes)
        # The model has seen few capitals, and takes English that is all in them for other languages.
        found.append(next(iter(scores(model, text.lower() if text.isupper() else text, 1).items()), ("", 0.0)))
    return np.array([code.encode() for code, _ in found], np.bytes_), np.array([score for _, score in found])


def _sample(content: bytes, size: int | None) -> str:
    if size is None or len(content) <= size:
        return content.decode()
    count = size // _PASSAGE_BYTES
    stride = len(content) // count
    starts = range((stride - _PASSAGE_BYTES) // 2, stride * count, stride)
    passages = (content[start : start + _PASSAGE_BYTES].decode(errors="ignore") for start in starts)
    # Half words would look foreign. A script without spaces keeps its passage whole.
    return " ".join(" ".join(words[1:-1] if len(words) > 4 else words) for words in map(str.split, passages))
