"""An error as JSON, so that a remote worker can hand it to the process that launched it."""

from pretrain_ops.errors import InputError, PretrainOpsError, RunError, ValidationError
from pretrain_ops.sharding.stored_blocks import DamagedText
from pretrain_ops.store.stored import Stored


class Failure(Stored):
    message: str
    exit_status: int
    retryable: bool
    is_damaged_text: bool = False
    """The launcher then repairs the store, and tries again."""

    @classmethod
    def of(cls, error: PretrainOpsError) -> "Failure":
        return cls(
            message=str(error),
            exit_status=error.exit_status,
            retryable=error.retryable,
            is_damaged_text=isinstance(error, DamagedText),
        )

    def error(self) -> PretrainOpsError:
        if self.is_damaged_text:
            return DamagedText(self.message)
        if self.retryable:
            return RunError(self.message)
        return (InputError if self.exit_status == InputError.exit_status else ValidationError)(self.message)
