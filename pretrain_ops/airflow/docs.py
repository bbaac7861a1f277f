"""The Markdown that Airflow's UI shows as a DAG's docs."""

import re

from pretrain_ops.documents.urls import without_secrets
from pretrain_ops.spec import Spec

MOST_PATHS = 5


def dag_doc(spec: Spec) -> str:
    """Describe the spec. The `runner` and `training` blocks may hold secrets, so only their kinds are shown."""
    paths = spec.corpus.all_paths
    more = f", and {len(paths) - MOST_PATHS:,} more" if len(paths) > MOST_PATHS else ""
    no_file = "trained on the corpus" if spec.tokenizer else "none"
    facts = {
        "Corpus": ", ".join(map(_as_code, paths[:MOST_PATHS])) + more,
        "Tokenizer": _as_code(spec.tokenizer_path) if spec.tokenizer_path else no_file,
        "Recipe": _as_code(spec.recipe.kind),
        "Runner": spec.runner.kind,
        "Training": spec.training.kind if spec.training else "none",
        "Output": _as_code(spec.output),
    }
    listed = "".join(f"- {name}: {fact}\n" for name, fact in facts.items())
    return (
        f"Turns a corpus into validated records{', and trains on them' if spec.training else ''}. "
        f"Shards that an earlier run finished are reused. The Pretraining page has each build's report.\n\n{listed}\n"
        "The trigger form's defaults are the spec's values. A run that changes one is an **experiment**: it publishes "
        "its own build, and `LATEST` stays where it was."
    )


def _as_code(path: str) -> str:
    """Quote a path as code on one line, so that none of it is taken for Markdown."""
    text = " ".join(without_secrets(path).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
