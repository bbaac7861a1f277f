"""Files from the Hugging Face Hub, by its client, with that client's cache and token."""

import errno
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from pretrain_ops.cache import cache_folder
from pretrain_ops.errors import InputError, RunError


def download(model: str, name: str) -> bytes | None:
    path = fetch(model, name, key="tokenizer.path")
    return Path(path).read_bytes() if path else None


def fetch(model: str, name: str, key: str) -> str | None:
    """Return the path of a cached file, or None if there is no such file.

    `model` is `owner/name` or `owner/name@revision`, and `key` is where the spec names it.
    """
    repository, _, revision = model.partition("@")
    try:
        return _into_a_cache(repository, name, revision or None)
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The client lets through the errors of its HTTP library, which changes with releases.
        if isinstance(error, OSError) and error.filename:
            raise  # The fault is in the cache's folder.
        # A mirror's plain 404 does not say whether the file or the model is missing, and every model has a config.
        if _is_plain_404(error.__cause__) and name != "config.json" and fetch(model, "config.json", key):
            return None
        if _is_refusal(error) or _is_refusal(error.__cause__):
            raise InputError(
                f"{key}: the Hub has no model '{model}' that may be read. Correct the name, as in "
                "hf:google-bert/bert-base-uncased; for a private or gated one, set HF_TOKEN."
            ) from error
        cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision or None)
        if cached is not None and not isinstance(cached, str):
            return None  # The cache remembers that there is none.
        raise RunError(
            f"Cannot fetch {name} of '{model}' from the Hugging Face Hub ({type(error).__name__}). Check the name and "
            f"the network, or download it and give its path in {key}."
        ) from error


def _into_a_cache(repository: str, name: str, revision: str | None) -> str:
    """The client's own cache comes first even in a read-only home, since it may hold the file already."""
    try:
        return huggingface_hub.hf_hub_download(repository, name, revision=revision)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS) or not (folder := cache_folder("hub")):
            raise
        return huggingface_hub.hf_hub_download(repository, name, revision=revision, cache_dir=folder)


def _is_plain_404(error: BaseException | None) -> bool:
    return type(error) is errors.HfHubHTTPError and error.response.status_code == 404


def _is_refusal(error: BaseException | None) -> bool:
    if isinstance(error, errors.HfHubHTTPError):
        return error.response.status_code in (401, 403, 404)
    return isinstance(error, errors.HFValidationError)
