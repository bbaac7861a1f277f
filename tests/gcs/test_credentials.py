"""Google's search for credentials is replaced, since it would ask the metadata server."""

import os
from contextlib import nullcontext

import google.auth
import pytest
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, RefreshError
from google.oauth2.credentials import Credentials

from pretrain_ops.errors import InputError
from pretrain_ops.runners.remote import api_errors
from pretrain_ops.storage import files, gcs_client
from pretrain_ops.storage import google as ours
from tests.gcs.token_failures import BRIEF, LASTING, token_failure


@pytest.fixture
def sign_in(gcs, monkeypatch):
    """The client behaves as it would with the real service, but its endpoint is still the emulator."""
    for name in (ours.EMULATOR, ours.IMPERSONATE, ours.KEY_FILE):
        monkeypatch.delenv(name, raising=False)
    real_client = gcs_client.Client
    endpoint = {"api_endpoint": gcs.environment[ours.EMULATOR]}
    monkeypatch.setattr(gcs_client, "Client", lambda **given: real_client(**given | {"client_options": endpoint}))

    def use(found):
        def default(scopes):
            if found is None:
                raise DefaultCredentialsError("none")
            return found, "project"

        monkeypatch.setattr(google.auth, "default", default)

    for cache in (ours._default, gcs_client._client):
        cache.cache_clear()
    yield use
    for cache in (ours._default, gcs_client._client):
        cache.cache_clear()


def test_with_an_emulator_nobody_is_looked_for(gcs, monkeypatch):
    monkeypatch.delattr(google.auth, "default")
    monkeypatch.setenv(ours.IMPERSONATE, "a@example.com")
    monkeypatch.setenv(ours.EMULATOR, gcs.environment[ours.EMULATOR].removeprefix("http://"))
    assert isinstance(ours.credentials(), AnonymousCredentials)
    assert files.read_bytes(gcs.put(gcs.url("a"), b"text")) == b"text"


def test_a_chain_ends_at_the_account_to_act_as(sign_in, monkeypatch):
    sign_in(own := Credentials("token"))
    assert ours.credentials() is own
    monkeypatch.setenv(ours.IMPERSONATE, "a@example.com, b@example.com,c@example.com")
    acting = ours.credentials()
    assert (acting.service_account_email, acting._delegates) == ("c@example.com", ["a@example.com", "b@example.com"])


def test_without_credentials_only_public_buckets_work(sign_in, gcs):
    sign_in(None)
    assert files.read_bytes(gcs.put(gcs.url("public"), b"text")) == b"text"
    gcs.fail(401, "private", times=9)
    with pytest.raises(InputError, match=r"no Google Cloud credentials.*gcloud auth application-default login"):
        files.read_bytes(gcs.url("private"))


@pytest.mark.parametrize("name", [ours.KEY_FILE, ours.IMPERSONATE])
def test_who_was_asked_for_is_never_replaced_by_nobody(sign_in, gcs, monkeypatch, name):
    sign_in(None)
    monkeypatch.setenv(name, "someone")
    with pytest.raises(InputError, match="credentials"):
        files.read_bytes(gcs.put(gcs.url("public"), b"text"))


def test_credentials_that_have_lapsed_are_explained(sign_in, gcs):
    class Lapsed(Credentials):
        def refresh(self, request):
            raise RefreshError("invalid_grant")

    sign_in(Lapsed(None))
    with pytest.raises(InputError, match=r"refused the credentials \(invalid_grant\)"):
        files.exists(gcs.url("a"))


@pytest.mark.parametrize("command", ["plan", "build", "gc", "train", "export"])
def test_every_command_acts_as_the_specs_account(project, monkeypatch, command):
    monkeypatch.setenv(ours.IMPERSONATE, "")
    project.configure(runner={"impersonation_chain": ["a@example.com"]})
    project.write_corpus()
    assert (project.on_spec(command).status, os.environ[ours.IMPERSONATE]) == (2, "a@example.com")


@pytest.mark.parametrize("reply", BRIEF + LASTING, ids=lambda reply: f"{reply[0]}-{reply[1]}")
def test_only_a_brief_failure_to_get_a_token_is_tried_again(sign_in, gcs, monkeypatch, reply):
    failures = [error := token_failure(*reply)]

    class FailingOnce(Credentials):
        def refresh(self, request):
            if failures:
                raise failures.pop()
            self.token = "token"

    monkeypatch.setattr(gcs_client, "FIRST_PAUSE_SECONDS", 0.001)
    sign_in(FailingOnce(None))
    with nullcontext() if reply in BRIEF else pytest.raises(InputError, match="Sign in again"):
        assert files.read_bytes(gcs.put(gcs.url("a"), b"text")) == b"text"
    with (
        pytest.raises(api_errors.Unavailable if reply in BRIEF else InputError),
        api_errors.explained(api_errors.VERTEX),
    ):
        raise error
