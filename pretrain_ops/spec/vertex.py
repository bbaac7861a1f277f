"""The `training` block for Vertex AI: the built-in trainer's settings, and the machine to rent."""

from typing import Any, Literal

from pydantic import Field

from pretrain_ops.settings import Integer, Text
from pretrain_ops.spec.google import Account, GoogleJobSettings
from pretrain_ops.spec.training import BuiltinTraining


class VertexTraining(BuiltinTraining, GoogleJobSettings):
    kind: Literal["vertex"] = "vertex"  # type: ignore[assignment]
    machine_type: Text = Field("g2-standard-8", description="It must suit the GPUs.")
    accelerator_type: str = Field(
        "NVIDIA_L4", pattern=r"^NVIDIA_[A-Z0-9_]+$", description="The GPU, by Vertex AI's name for it."
    )
    accelerator_count: Integer = Field(
        1, ge=0, le=16, description="GPUs, which must divide the batch. 0 trains on the machine's CPU."
    )
    disk_size_gb: Integer = Field(200, ge=100, le=64_000, description="Of the machine.")
    spot: bool = Field(False, description="A cheaper machine that may be taken away. Training then resumes.")
    image: Text | None = Field(
        None, description="With sh, Python 3.11 or later, and pip. By default `python`, at the launcher's version."
    )
    service_account_email: Account | None = Field(None, description="The account that the job runs as.")
    network: Text | None = Field(None, description="The job's VPC network.")
    endpoint: Text | None = Field(None, description="Of the API. By default the region's.")

    advice = {  # noqa: RUF012
        **BuiltinTraining.advice,
        "gcp_conn_id": "set runner.gcp_conn_id, which also covers gs://",
        "impersonation_chain": "set runner.impersonation_chain, which also covers gs://",
        "location": "it is called region",
    }

    def trainer_settings(self) -> dict[str, Any]:
        """Return the settings for the machine itself. With GPUs paid for, not finding them is an error."""
        settings = self.model_dump(include=set(BuiltinTraining.model_fields) - {"kind"})
        return settings | ({"device": "gpu"} if self.device == "auto" and self.accelerator_count else {})
