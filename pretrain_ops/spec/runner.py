"""A spec's `runner` block."""

import re
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from pretrain_ops.settings import Integer, Settings, Text, key_error
from pretrain_ops.spec.google import Account, BucketFolder, GoogleJobSettings


class RunnerSettings(Settings):
    """Any runner may have to reach a bucket."""

    kind: str
    aws_conn_id: Text | None = Field(None, description="Airflow's connection to S3. By default aws_default.")
    gcp_conn_id: Text | None = Field(
        None, description="Airflow's connection to Google Cloud. By default google_cloud_default."
    )
    impersonation_chain: list[Account] = Field(
        [], description="Service accounts to impersonate in turn. The launcher acts as the last."
    )

    @field_validator("impersonation_chain", mode="before", json_schema_input_type=list[str] | str)
    @classmethod
    def _accept_one_account(cls, chain: Any) -> Any:
        return [each.strip() for each in chain.split(",")] if isinstance(chain, str) else chain


class LocalRunnerSettings(RunnerSettings):
    kind: Literal["local"] = "local"
    workers: Integer | None = Field(
        None, ge=1, description="Processes. By default one for each usable core; a container's CPU quota counts."
    )


class PipelineSettings(RunnerSettings):
    options: list[str] = Field([], description="Beam's options, as on its command line.")

    refused_options: ClassVar[dict[str, str]] = {
        "streaming": "the pipeline is a batch",
        "update": "a running job is rejoined, not replaced",
        "template_location": "a template would do no work",
        "dry_run": "it would do no work",
    }

    def option(self, name: str) -> str | None:
        """Return the last value of one of `options`. It is empty for a switch, and None if it is not given."""
        values = [each.partition("=")[2] for each in self.options if each.partition("=")[0] == f"--{name}"]
        return values[-1] if values else None

    @field_validator("options", mode="before", json_schema_input_type=list[str | float])
    @classmethod
    def _spell_with_equals_signs(cls, options: Any) -> Any:
        if not isinstance(options, list) or not all(isinstance(each, str | int | float) for each in options):
            raise ValueError("should be a list of Beam's options, like [--disk_type=pd-ssd]")
        spelt: list[str] = []
        for position, word in enumerate(map(str, options), start=1):
            if word.startswith("--"):
                spelt.append(re.sub(r"^(--[\w-]+) +", r"\1=", word))
            elif spelt and "=" not in spelt[-1]:
                spelt[-1] += f"={word}"
            else:  # Not quoted, since it may be a secret.
                raise ValueError(f"item {position} is not an option; write it like --name=value")
        return spelt

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        for name, reason in self.refused_options.items():
            if self.option(name) is not None:
                raise key_error("options", f"remove --{name}: {reason}")
        return self


class BeamRunnerSettings(PipelineSettings):
    kind: Literal["beam"] = "beam"

    advice = {"workers": "give Beam's own option, as in options: [--direct_num_workers=4]"}  # noqa: RUF012

    @property
    def engine(self) -> str:
        """The Beam runner, by any of its spellings: `flink` for FlinkRunner."""
        return (self.option("runner") or "FnApiRunner").rpartition(".")[2].lower().removesuffix("runner")

    @property
    def is_on_this_machine(self) -> bool:
        return self.engine in ("fnapi", "direct", "bundlebaseddirect", "switchingdirect", "prism")


class DataflowRunnerSettings(PipelineSettings, GoogleJobSettings):
    kind: Literal["dataflow"] = "dataflow"
    temp_location: BucketFolder = Field(description="A `gs://` folder for Dataflow's own files.")
    staging_location: BucketFolder | None = Field(
        None, description="Where the pipeline and the sdist are put. By default `temp_location`."
    )
    service_account_email: Account | None = Field(
        None, description="The workers' account. By default Compute Engine's."
    )
    network: Text | None = Field(None, description="The workers' network. By default the one named `default`.")
    subnetwork: Text | None = Field(None, description="`regions/REGION/subnetworks/NAME`, or its full URL.")
    use_public_ips: bool | None = Field(None, description="Whether workers get public addresses. By default they do.")
    machine_type: Text | None = Field(
        None, description="By default Dataflow's choice. Allow 2 GB for each vCPU at the default `shard_mb`."
    )
    disk_size_gb: Integer | None = Field(None, ge=1, description="Each worker's disk. By default Dataflow chooses.")
    num_workers: Integer | None = Field(None, ge=1, description="Workers at the start. By default it suits the work.")
    max_num_workers: Integer | None = Field(None, ge=1, description="The most workers. By default Dataflow's choice.")
    sdk_container_image: Text | None = Field(None, description="The workers' image. By default Beam's.")

    advice = {"workers": "set max_num_workers", "job_name": "the name is made from the step's inputs"}  # noqa: RUF012
    refused_options = PipelineSettings.refused_options | {
        "runner": "another Beam runner needs `kind: beam`",
        "job_name": "the name is made from the step's inputs, so that a retry finds the job",
        "project": "set runner.project",
        "region": "set runner.region",
        "label": "set runner.labels",
        "labels": "set runner.labels",
        "impersonate_service_account": "set runner.impersonation_chain, which also covers gs://",
    }

    @model_validator(mode="after")
    def _check_worker_counts(self) -> Self:
        if self.num_workers and self.max_num_workers and self.num_workers > self.max_num_workers:
            raise key_error("num_workers", f"is {self.num_workers}, above max_num_workers ({self.max_num_workers})")
        return self
