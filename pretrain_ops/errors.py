"""The errors that users see as a message, without a traceback."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

MAX_PROBLEMS_SHOWN = 20


class PretrainOpsError(Exception):
    """An error whose message names its cause and its fix."""

    exit_status = 1
    retryable = False


class InputError(PretrainOpsError):
    """The spec, the command line or an input file is wrong, so a retry would fail too."""

    exit_status = 2


class NotArrived(InputError):
    """The corpus has no files for the run's date yet."""

    retryable = True


class RunError(PretrainOpsError):
    """The work was interrupted or failed, and a retry may finish it."""

    retryable = True


class ValidationError(PretrainOpsError):
    """Records failed their checks."""

    def __init__(self, summary: str, problems: Sequence[str] = ()) -> None:
        self.problems = list(problems)
        lines = [summary, *(f"  - {problem}" for problem in self.problems[:MAX_PROBLEMS_SHOWN])]
        if len(self.problems) > MAX_PROBLEMS_SHOWN:
            lines.append(f"  ... and {len(self.problems) - MAX_PROBLEMS_SHOWN} more")
        super().__init__("\n".join(lines))


_PATH_FAULTS = {errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP}


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """Turn the operating system's errors that a user can fix into `PretrainOpsError`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise RunError(
                f"Cannot write {error.filename or 'a file'}: {error.strerror}. "
                "Free some space and run again; finished shards are kept."
            ) from error
        if error.errno in _PATH_FAULTS:
            raise InputError(
                f"Cannot use {error.filename}: {error.strerror}. Check the path and its permissions, or name another."
            ) from error
        raise
