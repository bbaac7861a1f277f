"""`hf:NAME`, through the Hub's own client, against a stand-in on the loopback interface."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tokenizers
from huggingface_hub import constants

from pretrain_ops.errors import InputError, RunError
from pretrain_ops.tokenization.boundaries import end_token
from pretrain_ops.tokenization.loading import load_given

TOKENIZER_JSON = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "</s>": 1, "<end>": 2}, "a")).to_str()
MODELS = {
    ("team/bert", "main"): {"vocab.txt": "[UNK]\nnew\n"},
    ("team/bert", "v1"): {"vocab.txt": "[UNK]\nold\n"},
    ("team/gpt", "main"): {
        "tokenizer.json": TOKENIZER_JSON,
        "special_tokens_map.json": json.dumps({"eos_token": {"content": "<end>"}}),
    },
}
REFUSALS = {"team/gated": (401, "GatedRepo"), "team/blocked": (403, ""), "team/private": (401, "RepoNotFound")}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        model, _, rest = self.path.strip("/").partition("/resolve/")
        revision, _, name = rest.partition("/")
        commits = {hashlib.sha1(each.encode()).hexdigest(): each for _, each in MODELS}
        revision = commits.get(revision, revision)
        content = MODELS.get((model, revision), {}).get(name, "").encode()
        status, code = (200, "") if content else (404, "EntryNotFound")
        if (model, revision) not in MODELS:
            status, code = REFUSALS.get(model, (404, "RevisionNotFound" if revision != "main" else "RepoNotFound"))
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", hashlib.sha1(revision.encode()).hexdigest())
        self.send_header("ETag", f'"{hashlib.sha1(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@contextmanager
def serving_a_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The client reads its environment once, at import, so its constants are set instead."""
    with serving_a_hub() as address:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield


def test_a_model_gives_the_file_that_the_recipe_needs(hub):
    assert load_given("hf:team/bert", ["tokenizer.json", "vocab.txt"]).entries == ["[UNK]", "new"]
    assert load_given("hf:team/bert@v1", ["vocab.txt"]).entries == ["[UNK]", "old"]
    assert end_token(load_given("hf:team/gpt", ["spiece.model", "tokenizer.json"])) == "<end>"


def test_what_was_fetched_once_serves_offline(hub, monkeypatch):
    end_token(load_given("hf:team/gpt", ["spiece.model", "tokenizer.json"]))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert end_token(load_given("hf:team/gpt", ["spiece.model", "tokenizer.json"])) == "<end>"
    with pytest.raises(RunError, match=r"Cannot fetch vocab\.txt of 'team/bert'"):
        load_given("hf:team/bert", ["vocab.txt"])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("team/gpt", "has no vocab.txt"),
        *((name, "has no model") for name in ("team/typo", "team/bert@v9", "a/b/c d", "", *REFUSALS)),
    ],
)
def test_a_wrong_name_is_the_users_to_mend(hub, model, message):
    with pytest.raises(InputError, match=message):
        load_given(f"hf:{model}", ["vocab.txt"])


def test_a_saved_folder_is_searched_like_a_model(tmp_path):
    for name, content in {**MODELS["team/gpt", "main"], **MODELS["team/bert", "main"]}.items():
        (tmp_path / name).write_text(content)
    assert load_given(str(tmp_path), ["vocab.txt"]).entries == ["[UNK]", "new"]
    assert end_token(load_given(str(tmp_path / "tokenizer.json"), ["tokenizer.json"])) == "<end>"


@pytest.mark.system
def test_googles_vocabulary_comes_from_the_real_hub():
    vocabulary = load_given("hf:google-bert/bert-base-uncased", ["vocab.txt"])
    assert (vocabulary.vocab_size, vocabulary.encode(["Hello, world"]).values.tolist()) == (30522, [7592, 1010, 2088])
