"""Changing a `tokenizer.json` so that no text gives certain tokens, while every id stays as it is."""

import json
from collections.abc import Collection

from pretrain_ops.store.keys import key_of_bytes


def renamed(file: str, tokens: Collection[str]) -> str:
    """Return the file with these tokens under names that no text has. `file` is as the library writes it."""
    settings, suffix = json.loads(file), key_of_bytes(file.encode())
    names = {token: f"\uffff{index}-{suffix}" for index, token in enumerate(tokens)}
    model = settings["model"]
    if model["type"] == "Unigram":
        model["vocab"] = [[names.get(piece, piece), score] for piece, score in model["vocab"]]
    else:
        model["vocab"] = {names.get(piece, piece): index for piece, index in model["vocab"].items()}
        model["unk_token"] = names.get(model["unk_token"], model["unk_token"])
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        model["merges"] = [
            [left, right]
            for left, right in model["merges"]
            if names.keys().isdisjoint([left, right, left + right.removeprefix(prefix)])
        ]
    for added in settings["added_tokens"]:
        added["content"] = names.get(added["content"], added["content"])
    return json.dumps(settings)
