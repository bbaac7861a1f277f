"""Check that a batch divides evenly among the devices. This needs no TensorFlow, so it runs before any is rented."""

from pretrain_ops.errors import InputError


def check_batch_divides(batch_size: int, is_batch_fixed: bool, devices: int, kind: str, fewer: str) -> None:
    """`fewer` says how to use fewer devices. It may hold their `{count}` or their `{numbers}`."""
    if batch_size % devices:
        usable = max(count for count in range(1, devices) if batch_size % count == 0)
        how = fewer.format(count=usable, numbers=",".join(map(str, range(usable))))
        change = "build again with a recipe.bsz_per_host" if is_batch_fixed else "set a training.batch_size"
        raise InputError(
            f"A batch has {batch_size} rows, which {devices} {kind}s cannot share evenly. "
            f"Train on {usable} of them ({how}), or {change} that is a multiple of {devices}."
        )
