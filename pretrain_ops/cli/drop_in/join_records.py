"""Join the shards' record files into the output files that the flags name."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack

from pretrain_ops.progress import Progress
from pretrain_ops.storage import files, store_for

READ_BYTES = 1 << 22


def join_records(sources: Sequence[str], targets: Sequence[str]) -> None:
    """Write the sources' records to the targets round-robin. The sources must be in the first target's store."""
    if len(targets) == len(sources) == 1:
        files.link(sources[0], targets[0])
    # The server joins them if it can, so that a Dataflow job's records never pass through this machine.
    elif len(targets) > 1 or not store_for(targets[0]).concatenate_on_server(sources, targets[0]):
        _copy(sources, targets)


def _copy(sources: Sequence[str], targets: Sequence[str]) -> None:
    from pretrain_ops.containers.tfrecord.dealing import Dealer

    progress = Progress("Joining", len(sources), "files")
    with ExitStack() as stack:
        outputs = [stack.enter_context(files.open_atomic(target)) for target in targets]
        dealer = Dealer([output.write for output in outputs])
        for source in sources:
            with files.open_to_read(source) as file:
                shutil.copyfileobj(file, dealer if len(outputs) > 1 else outputs[0], READ_BYTES)
            progress.advance()
