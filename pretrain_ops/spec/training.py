"""A spec's `training` block."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, TypeAdapter, ValidationInfo, field_validator, model_validator

from pretrain_ops.settings import Integer, Location, ModelLocation, Number, Settings, key_error, suggest
from pretrain_ops.spec.output_location import OutputLocation

SIZES = ("tiny", "small", "base", "large")
FLAGS = "{flags}"
Argument = Annotated[str, Field(coerce_numbers_to_str=True)]


class TrainingSettings(Settings):
    kind: str
    model_dir: OutputLocation | None = Field(
        None, description="A folder or a bucket's URL for the model. By default under `<output>/models/`."
    )
    on_new_build: Literal["restart", "continue", "skip"] = Field(
        "restart", description="What to do if an earlier build already has a model."
    )

    @abstractmethod
    def run_settings(self) -> dict[str, Any]:
        """Return the settings that identify a run. Its machine, evaluations and checkpoints are not among them."""

    def shown_settings(self) -> dict[str, Any]:
        """Return the run's numbers, switches and names by dotted keys. A command is left out, for its secrets."""
        return dict(_scalars(self.run_settings()))


def _scalars(block: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in block.items():
        if isinstance(value, dict):
            yield from _scalars(value, f"{prefix}{key}.")
        elif isinstance(value, str | int | float):
            yield f"{prefix}{key}", value


class TrainerSettings(TrainingSettings):
    """The settings that the built-in and the transformers trainer share."""

    steps: Integer | None = Field(None, ge=1, description="How many steps to train for. Give this or `epochs`.")
    epochs: Number | None = Field(
        None, gt=0, description="How often to go through the data, in place of `steps`. Rounded up to whole steps."
    )
    batch_size: Integer | None = Field(
        None, ge=1, description="Records in a batch, over all devices. By default 32, and for XLNet `bsz_per_host`."
    )
    learning_rate: Number | None = Field(
        None, gt=0, description="The peak learning rate. By default it suits the model."
    )
    seed: Integer = Field(
        0, ge=0, lt=2**31, description="Fixes the first weights, the order of the records, their noise and dropout."
    )
    device: Literal["auto", "cpu", "gpu"] = Field(
        "auto", description="`auto` takes every visible GPU, or else the CPU. `gpu` fails without one."
    )
    eval_every: Integer = Field(1000, ge=1, description="Steps between evaluations.")
    eval_batches: Integer = Field(100, ge=1, description="The most batches that one evaluation reads.")
    checkpoint_every: Integer = Field(1000, ge=1, description="Steps between checkpoints.")
    keep_checkpoints: Integer = Field(2, ge=1, description="How many of the newest checkpoints stay.")

    @property
    @abstractmethod
    def batches_in_step(self) -> int: ...

    @property
    @abstractmethod
    def model_place(self) -> str | None:
        """The folder or `hf:NAME` that the trainer reads its model from, if any."""

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if not self.steps and not self.epochs:
            raise key_error("steps", "is missing; give `steps: 1000`, or `epochs: 1`")
        if self.steps and self.epochs:
            raise key_error("epochs", "cannot be combined with `steps`; remove one of them, or set it to null")
        return self


class Distillation(Settings):
    temperature: Number = Field(
        2,
        gt=0,
        description="Softens the teacher's and the student's outputs. The loss is not multiplied by its square.",
    )
    soft_weight: Number = Field(
        0.9,
        ge=0,
        le=1,
        description="The weight of the loss on the teacher's outputs. The labels get the rest, or 1 without a teacher.",
    )
    feature_weight: Number = Field(
        0.1, ge=0, description="The weight of a critic that tells the student's vector from the teacher's."
    )
    domain_weight: Number = Field(
        0.1, ge=0, description="The weight of a critic that guesses the row's domain from the student's vector."
    )


class BuiltinTraining(TrainerSettings):
    kind: Literal["builtin"] = "builtin"
    model: str = Field(
        "base", description="`tiny`, `small`, `base` or `large`; or weights to start from: `hf:NAME`, or a folder."
    )
    accumulation_steps: Integer = Field(
        1, ge=1, le=10_000, description="Batches whose gradients are accumulated in each step."
    )
    warmup_steps: Integer | None = Field(
        None, ge=0, description="Steps until the learning rate peaks. By default a tenth of them all."
    )
    weight_decay: Number = Field(0.01, ge=0, description="AdamW's weight decay. Biases and layer norms are exempt.")
    max_gradient_norm: Number = Field(1.0, gt=0, description="The whole step's gradient is clipped to this.")
    dropout: Number = Field(
        0.1,
        ge=0,
        lt=1,
        description="The rate for embeddings, attention and each block's outputs. It replaces a published model's.",
    )
    mem_len: Integer | None = Field(
        None, ge=0, description="XLNet: earlier positions that each layer remembers. By default 3/4 of `seq_len`."
    )
    perm_size: Integer | None = Field(
        None, ge=1, description="XLNet: the longest permutation. By default `reuse_len`, which it must divide."
    )
    distillation: Distillation | None = Field(None, description="The weights of a student's losses.")
    precision: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="The type to compute in. `auto` suits the GPU, and is float32 on a CPU."
    )
    xla: bool | None = Field(None, description="Compile the step with XLA. By default on GPUs only.")

    advice = {  # noqa: RUF012
        "gradient_accumulation_steps": "it is called accumulation_steps",
        "train_batch_size": "it is called batch_size",
        "init_checkpoint": "name the weights in model, as hf:NAME or a folder",
        "queue": "set it in airflow.tasks.launch_training",
        "pool": "set it in airflow.tasks.launch_training",
    }
    _OF_THE_RUN: ClassVar[set[str]] = {
        *("model", "steps", "epochs", "batch_size", "accumulation_steps", "learning_rate", "warmup_steps"),
        *("weight_decay", "max_gradient_norm", "dropout", "mem_len", "perm_size", "seed"),
    }

    @property
    def is_from_scratch(self) -> bool:
        return self.model in SIZES

    @property
    def batches_in_step(self) -> int:
        return self.accumulation_steps

    @property
    def model_place(self) -> str | None:
        return None if self.is_from_scratch else self.model

    def run_settings(self) -> dict[str, Any]:
        return self.model_dump(include=self._OF_THE_RUN | ({"distillation"} if self.distillation else set()))

    @field_validator("model")
    @classmethod
    def _check_model(cls, model: str, info: ValidationInfo) -> str:
        if model in SIZES:
            return model
        if not {"/", ":"} & set(model):
            raise ValueError(f"'{model}' is not a size; {suggest(model, SIZES)} (weights are hf:NAME or ./FOLDER)")
        return TypeAdapter[str](ModelLocation).validate_python(model, context=info.context)


class CommandTraining(TrainingSettings):
    kind: Literal["command"] = "command"
    command: list[Argument] = Field(min_length=1, description="A program and its arguments. No shell sees them.")
    cwd: Location = Field(".", validate_default=True, description="The folder in which it runs.")

    def run_settings(self) -> dict[str, Any]:
        return self.model_dump(include={"kind", "command"})

    @field_validator("command", mode="before", json_schema_input_type=list[str | float])
    @classmethod
    def _check_form(cls, command: Any) -> Any:
        example = 'as in [python, -O, train_gpu.py, "{flags}"]'
        if not isinstance(command, list):
            raise ValueError(f"should be a list of words, since no shell splits it, {example}")
        if any(isinstance(word, dict) for word in command):
            raise ValueError(f"YAML reads bare braces as a mapping; put them in quotes, {example}")
        if any(FLAGS in str(word) and word != FLAGS for word in command):
            raise ValueError(f"{FLAGS} becomes several arguments, so it must be a word by itself, {example}")
        return command
