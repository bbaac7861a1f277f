"""The commands' arguments, and their `--help`."""

import argparse
import datetime

from pretrain_ops.distribution import SUMMARY, VERSION

SCRIPTS = {
    "xlnet": "XLNet's data_utils.py",
    "bert": "BERT's create_pretraining_data.py",
    "tapas": "TAPAS's create_pretrain_examples_main.py",
}


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    if argv and argv[0] in SCRIPTS:
        return argparse.Namespace(command=argv[0], flags=argv[1:], json="--json" in argv)
    parser = argparse.ArgumentParser(
        prog="pretrain-ops",
        description=f"{SUMMARY}. These commands run the same stages without Airflow.",
        epilog="Exit status: 0 done; 1 a build, validation or training failed; 2 the spec, usage or input is wrong.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    parser.set_defaults(json=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    add_command("init", "print a commented spec to start from").add_argument("kind", help="a recipe, such as xlnet")
    add_command("schema", "print the spec's JSON Schema, for editors")
    plan = add_command("plan", "say what a build would do, and estimate its records, bytes and time")
    build = add_command("build", "write and validate the records, without training")
    validate = add_command("validate", "check every record, and any trainer's flags that follow `--`")
    validate.usage = "%(prog)s [-h] [--json] path [-- TRAINER FLAGS]"
    validate.add_argument("path", help="a build, an output folder, or a folder that an original script wrote")
    _add_inspect_flags(add_command("inspect", "show records as the model sees them, or any TFRecord file's features"))
    _add_tracing_flags(
        add_command("trace", "find the documents in a record or a training step, or a document's records"),
        add_command("diff", "say which documents and settings differ between two builds"),
    )
    _add_serve_flags(add_command("serve", "show an output's builds, records and loss curves in a browser"))
    train = add_command("train", "train on the latest build, or on the experiment that the same --set built")
    export = add_command("export", "write a classifier's predictions, or the model's weights if --weights is given")
    export.add_argument(
        "--weights", metavar="DIR", help="write the model in Hugging Face's format to this folder or gs:// or s3:// URL"
    )
    collect = add_command("gc", "remove old builds, and the stored files that no other build needs")
    collect.add_argument("--unfinished", action="store_true", help="also remove the files of unfinished runs")
    builds = add_command("builds", "list the output's builds, newest first")
    choices = [
        add_command("pin", "protect a build from removal"),
        add_command("unpin", "allow a pinned build to be removed again"),
        add_command("rollback", "move LATEST to a build, and keep it there until you run promote"),
        promote := add_command("promote", "end a rollback, and move LATEST to a build, by default the newest"),
    ]
    purge = add_command("purge", "remove every copy of the blocklisted documents from the output")
    purge.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    purge.add_argument(
        "--keep-copies", action="store_true", help="keep duplicates of those documents that have other ids"
    )
    for name, script in SCRIPTS.items():
        add_command(name, f"replace {script}, with the same flags and files")
    on_a_spec = (plan, build, train, export, collect, builds, *choices, purge)
    for command in on_a_spec:
        command.add_argument("spec", help="the spec's YAML file")
        command.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="A.B=VALUE",
            help="override a key of the spec; if that changes the records, the build does not move LATEST",
        )
        command.add_argument(
            "--date",
            type=_date,
            metavar="YYYY-MM-DD",
            help="the date for {{ ds }} in paths; by default today in airflow.timezone",
        )
    for command in choices:
        command.add_argument("id", nargs="?" if command is promote else None, help="a build's id, or a prefix of it")
    for command in (train, export):
        command.add_argument("--build", metavar="ID", help="use this build in place of the latest")
    for command in (*on_a_spec, validate):
        command.add_argument("--json", action="store_true", help="print one JSON object on standard output")

    divider = argv.index("--") if argv[:1] == ["validate"] and "--" in argv else len(argv)
    arguments, unknown = parser.parse_known_args(argv[:divider])
    if unknown:
        hint = "; a trainer's flags go after `--`" if arguments.command == "validate" else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    arguments.trainer_flags = [word for word in argv[divider + 1 :] if word != "--json"]
    arguments.json |= "--json" in argv[divider + 1 :]
    return arguments


def _date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a date; write it like 2026-12-01") from None


def _add_tracing_flags(trace: argparse.ArgumentParser, diff: argparse.ArgumentParser) -> None:
    trace.add_argument("path", help="a build or an output folder; with --step, a training's model_dir")
    question = trace.add_mutually_exclusive_group(required=True)
    question.add_argument("--record", type=int, metavar="N", help="a record of the split, counted from 0")
    question.add_argument("--document", metavar="ID", help="find every document with this id, kept or dropped")
    question.add_argument("--text", metavar="PHRASE", help="find every document with this phrase, kept or dropped")
    question.add_argument("--step", type=int, metavar="N", help="a step of the training, counted from 1")
    trace.add_argument("--split", default="train", help="the split that record numbers refer to; by default train")
    trace.add_argument(
        "--limit",
        type=int,
        metavar="N",
        help="show at most N documents; by default all, or 20 for --text without --json",
    )
    diff.add_argument("old", help="a build, or an output folder to use its latest build")
    diff.add_argument("new", help="the build to compare it with")
    diff.add_argument(
        "--limit", type=int, metavar="N", help="show at most N examples of each kind of change; by default 5"
    )
    for command in (trace, diff):
        command.add_argument("--json", action="store_true", help="print one JSON object on standard output")


def _add_serve_flags(serve: argparse.ArgumentParser) -> None:
    serve.add_argument("output", help="the folder that a spec's `output` names")
    serve.add_argument("--port", type=int, default=8090, help="the port; by default 8090, and 0 picks a free one")
    serve.add_argument("--model-dir", metavar="DIR", help="the spec's training.model_dir, if it has one")


def _add_inspect_flags(inspect: argparse.ArgumentParser) -> None:
    inspect.add_argument("path", help="a build, an output folder, a folder of record files, or one such file")
    inspect.add_argument(
        "--file", metavar="NAME|N", help="a file's name or number, or a source's name; by default file 0"
    )
    inspect.add_argument("--index", type=int, default=0, metavar="N", help="the first record to show, counted from 0")
    inspect.add_argument("--count", type=int, default=3, metavar="N", help="how many records to show; by default 3")
    inspect.add_argument("--features", action="store_true", help="show each feature's values instead of text")
    inspect.add_argument(
        "--tokenizer", metavar="PATH", help="the tokenizer that decodes records written by an original script"
    )
    inspect.add_argument("--json", action="store_true", help="print one JSON object on standard output")
