"""Checks of the runner's settings, made before any work, since workers would fail on them only minutes later."""

import os
import re
import sys
from importlib import metadata

from pretrain_ops.distribution import install_advice
from pretrain_ops.errors import InputError
from pretrain_ops.runners.requirements import worker_requirements
from pretrain_ops.spec import Spec
from pretrain_ops.spec.google import is_in_bucket
from pretrain_ops.spec.runner import BeamRunnerSettings, DataflowRunnerSettings, PipelineSettings
from pretrain_ops.storage import google, store_for


def impersonate(spec: Spec) -> None:
    """Have this process act as the spec's `impersonation_chain`."""
    if spec.runner.impersonation_chain:
        os.environ[google.IMPERSONATE] = ",".join(spec.runner.impersonation_chain)


def check_runner(spec: Spec) -> None:
    """Start impersonating the spec's account, and check that its runner can work. Call this before using storage."""
    impersonate(spec)
    check_output(spec)
    spec.recipe.check_installed()
    if not isinstance(spec.runner, PipelineSettings):
        return
    extra = "google" if _is_dataflow(spec) else "beam"
    try:
        beam = metadata.metadata("apache-beam")
        if _is_dataflow(spec):
            metadata.version("google-cloud-dataflow-client")
    except metadata.PackageNotFoundError as error:
        raise InputError(f"runner.kind: {spec.runner.kind} needs {error.name}. {install_advice(extra)}.") from None
    worker_requirements(spec)
    pythons = re.findall(r"Python :: (3\.\d+)", "\n".join(beam.get_all("Classifier", [])))
    image = getattr(spec.runner, "sdk_container_image", None) or spec.runner.option("sdk_container_image")
    if _is_dataflow(spec) or image:
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        check_versions(python, beam["Version"], pythons, image, brings_beam=bool(spec.runner.option("sdk_location")))


def check_output(spec: Spec) -> None:
    """Make the checks that need nothing but the spec."""
    if _is_dataflow(spec) and not is_in_bucket(spec.output):
        raise InputError(
            f"output: Dataflow's workers cannot write to {spec.output}. Name a gs:// URL, like gs://my-bucket/"
            f"{spec.name}. The corpus and the tokenizer may stay where they are; they are uploaded."
        )


def check_versions(python: str, beam: str, pythons: list[str], image: str | None, brings_beam: bool = False) -> None:
    """Check that workers can get this Python and this Beam. `pythons` are the versions that Beam has images for."""
    if python not in pythons:
        raise InputError(
            f"This is Python {python}, but Beam {beam} has workers only for {', '.join(pythons)}. "
            "Install pretrain-ops under one of those."
        )
    if not image and not brings_beam and not re.fullmatch(r"\d+\.\d+\.\d+", beam):
        raise InputError(
            f"Beam {beam} is not a release, so there is no workers' image for it. "
            "Install a release, or name an image that has it in runner.sdk_container_image."
        )
    named = re.search(r"(?:^|/)beam_python(3\.\d+)_sdk(?::(\d+\.\d+\.\d+)(?:@|$))?", image or "")
    if named and (named[1] != python or (named[2] not in (None, beam) and not brings_beam)):
        raise InputError(
            f"runner.sdk_container_image: {image} does not match Python {python} and Beam {beam}, which submit the "
            f"job. Use an image made from beam_python{python}_sdk:{beam}, or install the image's versions here."
        )


def workers_can_read(spec: Spec, location: str) -> bool:
    if _is_dataflow(spec):
        return is_in_bucket(location)
    if isinstance(spec.runner, BeamRunnerSettings) and not spec.runner.is_on_this_machine:
        # If the output is a local path, the cluster must share this machine's folders.
        return store_for(location).is_shared or not store_for(spec.output).is_shared
    return True


def _is_dataflow(spec: Spec) -> bool:
    runner = spec.runner
    return isinstance(runner, DataflowRunnerSettings) or (
        isinstance(runner, BeamRunnerSettings) and runner.engine == "dataflow"
    )
