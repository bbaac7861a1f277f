"""The `training` block for `transformers.Trainer`."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from pretrain_ops.settings import Integer, ModelLocation, key_error
from pretrain_ops.spec.training import BuiltinTraining, TrainerSettings, TrainingSettings
from pretrain_ops.spec.vertex import VertexJobSettings

_OWN_KEYS = {
    "output_dir": "model_dir",
    "max_steps": "steps",
    "num_train_epochs": "epochs",
    "per_device_train_batch_size": "batch_size",
    "learning_rate": "learning_rate",
    "seed": "seed",
    "data_seed": "seed",
    "use_cpu": "device",
    "save_steps": "checkpoint_every",
}
_SAME_AS = {"eval_steps": "eval_every", "save_total_limit": "keep_checkpoints"}
_ALWAYS = {"save_strategy": "steps", "eval_strategy": "steps", "eval_on_start": True}
_AGAINST_RESUMING = (
    *("resume_from_checkpoint", "ignore_data_skip", "save_only_model", "load_best_model_at_end"),
    *("auto_find_batch_size", "train_sampling_strategy", "dataloader_in_order", "parallelism_config"),
    *("enable_jit_checkpoint", "logging_nan_inf_filter"),
)


class TransformersTraining(TrainerSettings):
    kind: Literal["transformers"] = "transformers"
    model: ModelLocation | None = Field(
        None, description="`hf:NAME` or a folder. Without it, `config.model_type` names the architecture."
    )
    from_scratch: bool = Field(False, description="Take only the config of `model`, and start from random weights.")
    config: dict[str, Any] = Field({}, description="Values to change in the model's config.")
    arguments: dict[str, Any] = Field({}, description="Any other keys of `transformers.TrainingArguments`.")
    processes: Integer | None = Field(
        None, ge=1, le=64, description="How many processes share each batch. By default one for each GPU, or else 1."
    )
    vertex: VertexJobSettings | None = Field(None, description="The job's settings, to train on Vertex AI.")

    advice = {  # noqa: RUF012
        **{key: BuiltinTraining.advice[key] for key in ("queue", "pool")},
        **{key: f"it is called {own}" for key, own in (_OWN_KEYS | _SAME_AS).items()},
        **{key: f"set it in arguments, as {key}" for key in ("warmup_steps", "weight_decay")},
        "gradient_accumulation_steps": "set it in arguments",
        "accumulation_steps": "set it in arguments, as gradient_accumulation_steps",
    }

    @property
    def is_from_scratch(self) -> bool:
        return self.from_scratch or self.model is None

    @property
    def batches_in_step(self) -> int:
        count = self.arguments.get("gradient_accumulation_steps", 1)
        assert isinstance(count, int)
        return count

    @property
    def model_place(self) -> str | None:
        return self.model

    def run_settings(self) -> dict[str, Any]:
        of_the_model = {"kind", "model", "from_scratch", "config"}
        settings = self.model_dump(include=of_the_model | {"steps", "epochs", "batch_size", "learning_rate", "seed"})
        return settings | {"arguments": dict(self.arguments)}

    @model_validator(mode="before")
    @classmethod
    def _take_own_keys_from_arguments(cls, keys: Any) -> Any:
        """Move these settings out of `arguments`, so that changing them does not start a new run."""
        if not isinstance(keys, dict) or not isinstance(arguments := keys.get("arguments"), dict):
            return keys
        own = {_SAME_AS[key]: value for key, value in arguments.items() if key in _SAME_AS}
        rest = {
            key: value
            for key, value in arguments.items()
            if key not in _SAME_AS and (key, value) not in _ALWAYS.items()
        }
        return {**keys, **own, "arguments": rest}

    @field_validator("config", "arguments")
    @classmethod
    def _read_exponents(cls, value: Any) -> Any:
        """YAML reads 1e-6 as text, since it has no point."""
        if isinstance(value, dict):
            return {key: cls._read_exponents(each) for key, each in value.items()}
        if not isinstance(value, str | int | float | list | None):
            raise ValueError(f"YAML reads {value} as a {type(value).__name__}; put it in quotes")
        return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]*\d[eE][-+]?\d{1,2}", value) else value

    @field_validator("arguments")
    @classmethod
    def _check_arguments(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        for key, value in arguments.items():
            if key in _OWN_KEYS:
                raise key_error(key, f"set training.{_OWN_KEYS[key]} instead")
            if key in ("fsdp", "deepspeed"):
                raise key_error(key, "is not supported, since each GPU holds the whole model; use `kind: command`")
            if key in _AGAINST_RESUMING or key in _ALWAYS:
                raise key_error(key, "would change how the run reads, saves or resumes; remove it")
            if key in ("push_to_hub", "hub_token"):
                raise key_error(key, "is not supported; upload model_dir with `hf upload` when the run has ended")
            if key == "gradient_accumulation_steps" and (type(value) is not int or value < 1):
                raise key_error(key, f"should be a whole number of at least 1, not {value!r}")
        return arguments

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.model is None and "model_type" not in self.config:
            raise key_error("model", "is missing; give hf:NAME or a folder, or `config: {model_type: llama}`")
        if self.model and "model_type" in self.config:
            raise key_error("config", "cannot change the model_type of `model`; remove one of the two")
        if self.vertex and (gpus := self.vertex.accelerator_count) and self.processes not in (None, gpus):
            raise key_error("processes", f"must equal the job's accelerator_count, which is {gpus}; remove it")
        return self


def vertex_job_of(training: TrainingSettings | None) -> VertexJobSettings | None:
    """Return the job's settings if either trainer is to run on Vertex AI."""
    if isinstance(training, TransformersTraining):
        return training.vertex
    return training if isinstance(training, VertexJobSettings) else None
