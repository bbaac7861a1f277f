"""`purge`, and what it prints."""

from argparse import Namespace

from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.cli.spec_arguments import spec_of
from pretrain_ops.commands.purge.purge import Purge, purge, some_of
from pretrain_ops.progress import plural


def run_purge(arguments: Namespace) -> Outcome:
    result = purge(spec_of(arguments), arguments.dry_run, with_copies=not arguments.keep_copies)
    return Outcome(describe_purge(result, arguments.dry_run), result.model_dump())


def describe_purge(result: Purge, dry_run: bool) -> str:
    verb = "Would remove" if dry_run else "Removed"
    documents = plural(len(result.documents), "document")
    lines = [f"{verb} all stored text of {documents}: {some_of(result.documents) or 'none'}"]
    if result.copies:
        lines.append(f"{verb} {plural(len(result.copies), 'duplicate')} under other ids too: {some_of(result.copies)}")
    lines += [f"{verb} build {build_id}: {reason}" for build_id, reason in result.reasons.items()]
    if result.latest:
        lines.append(f"LATEST {'would be' if dry_run else 'is'} {result.latest}")
    if result.models:
        lines.append("These models were trained on a blocklisted document. Purge does not change them:")
        doubt = " (perhaps; its build is gone, or could not be searched)"
        lines += [f"  {model}{doubt * (model in result.uncertain_models)}" for model in result.models]
    if result.unmatched:
        lines.append(f"These lines of the blocklist match no document in the output: {some_of(result.unmatched)}")
    lines += [
        f"The documents of {path} stay in the store, since this list applies to only one source. "
        "To purge them, move it to the spec's own `curate`."
        for path in result.unused_lists
    ]
    if result.left:
        lines.append(f"These files in removed builds were kept, since they may be your own: {some_of(result.left)}")
    lines += [f"The purge would stop. {problem}" for problem in result.problems]
    return "\n".join(lines)
