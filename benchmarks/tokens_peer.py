"""The peers for token ids: the fastest tokenizers, on one thread.

Run as a module with a peer's name, a tokenizer.json, a corpus and a target, this saves the corpus's ids as uint16.
"""

import importlib
import sys
from typing import Any

import numpy as np

REQUIREMENTS = {"gigatoken": ("gigatoken==0.10.0", "awkward==2.16.0", "awkward-cpp==60"), "tokie": ("tokie==0.1.4",)}
SEPARATOR = b"<|next document|>"
"""tokie reads no JSON, so it is given the texts with this between them."""


def _ids(name: str, tokenizer: str, corpus: str) -> Any:
    peer = importlib.import_module(name)
    if name == "tokie":
        return peer.Tokenizer.from_json(tokenizer).encode_files([corpus], separator=SEPARATOR)[0]
    awkward = importlib.import_module("awkward")
    return awkward.to_numpy(awkward.flatten(peer.Tokenizer(tokenizer).encode_files(peer.JsonlFileSource([corpus]))))


if __name__ == "__main__":
    _ids(*sys.argv[1:4]).astype(np.uint16).tofile(sys.argv[4])
