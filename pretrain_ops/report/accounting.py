"""What became of a build's text, in the words that the log and the report share."""

from collections.abc import Mapping
from typing import NamedTuple

from pretrain_ops.loading.split import weighted_sources
from pretrain_ops.progress import plural
from pretrain_ops.recipes.base import Recipe
from pretrain_ops.recipes.protocols import DescribesTokens
from pretrain_ops.store.manifest import SourceSummary
from pretrain_ops.store.tally import TextCounts


def shares_of_text(text: TextCounts) -> dict[str, int]:
    """Divide the corpus's characters by what became of them."""
    lost = {"dropped": text.dropped, "unknown to the tokenizer": text.unknown, "cut off by the recipe": text.cut}
    return {"kept": text.characters - sum(lost.values()), **lost}


def describe_text(text: TextCounts, is_curated: bool) -> str:
    """Describe the text's shares. They are counted after curation, so the sentence says so."""
    shares = (f"{count:,} {fate} ({count / text.characters:.2%})" for fate, count in shares_of_text(text).items())
    exact = "of a sample decodes back exactly, with its case and spacing"
    sample = f"; {text.decoded_back / text.sampled:.2%} {exact}" if text.sampled else ""
    return f"Of {text.characters:,} characters{' after curation' * is_curated}: {', '.join(shares)}{sample}"


class EpochShare(NamedTuple):
    tokens: float
    """A source's share of the tokens that training reads."""
    repeats: float
    """The number of times that an epoch reads its records. Below 1, an epoch leaves some of them out."""


def epoch_shares(sources: Mapping[str, SourceSummary]) -> dict[str, EpochShare]:
    records = sum(source.records for source in sources.values())
    weighted = weighted_sources([name for name, source in sources.items() if source.records], sources)
    repeats = dict.fromkeys(sources, 1.0) | {
        each.name: each.share * records / sources[each.name].records for each in weighted
    }
    tokens = {name: repeats[name] * (each.tokens or each.characters or each.records) for name, each in sources.items()}
    return {name: EpochShare(tokens[name] / (sum(tokens.values()) or 1), repeats[name]) for name in sources}


def describe_source(source: SourceSummary, share: EpochShare) -> str:
    size, unit = (
        (source.characters, "characters") if source.characters and not source.tokens else (source.tokens, "tokens")
    )
    counts = f"{plural(source.documents, 'document')}, {size:,} {unit} and {plural(source.records, 'record')}"
    return (
        f"{counts} to train on; {source.unknown_rate:.2%} of the characters are unknown. "
        f"It is {share.tokens:.1%} of an epoch's {unit}, and an epoch reads it {share.repeats:,.2f} times"
    )


def describe_tokens(text: TextCounts, counts: Mapping[str, int], recipe: Recipe) -> str:
    if not recipe.tokenizer_kinds:
        return "The text is stored as it is, without tokens"
    written = f", and the records hold {counts['tokens']:,}" if "tokens" in counts else ""
    tokens = recipe.boundary_tokens() if isinstance(recipe, DescribesTokens) else {}
    boundaries = (f"; {role} token: {token or 'none'}" for role, token in tokens.items())
    return f"The text gave {text.tokens:,} tokens{written}{''.join(boundaries)}"
