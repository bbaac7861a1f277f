"""Reading the sources that have steps, and curating them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pretrain_ops.batching import batched_by_size
from pretrain_ops.curation import expanded
from pretrain_ops.curation.base import Step
from pretrain_ops.curation.blocklist import Blocklist
from pretrain_ops.documents.archives import SEPARATOR
from pretrain_ops.documents.dates import has_date
from pretrain_ops.documents.listing import CorpusFile, find_files
from pretrain_ops.documents.purged import load_purged
from pretrain_ops.errors import InputError
from pretrain_ops.pipeline.curate import CURATE_VERSION
from pretrain_ops.pipeline.curate.examples import Placed, nearest, read_examples
from pretrain_ops.pipeline.curate.jobs import CuratedPiece, piece_path
from pretrain_ops.pipeline.curate.planning import CurationPlan, PlacedStep, places_of
from pretrain_ops.pipeline.curate.result import CuratedCorpus, CuratedSource, load_result, result_path
from pretrain_ops.pipeline.curate.unmatched_lines import warn_of_unmatched_lines
from pretrain_ops.pipeline.split.reading_checks import judge_reading
from pretrain_ops.pipeline.split.scans import scan_corpus, scan_files, scans_folder
from pretrain_ops.pipeline.split.source_files import list_source
from pretrain_ops.pipeline.split.source_text import SourceText, source_text
from pretrain_ops.pipeline.split.text_repair import repairing_text
from pretrain_ops.progress import LOADING, still_working
from pretrain_ops.runners import runner_for
from pretrain_ops.sharding.blocks import Block, in_a_row
from pretrain_ops.spec import Spec
from pretrain_ops.storage import files
from pretrain_ops.store.dropped import DroppedPart
from pretrain_ops.store.funnel import Funnel, StepCounts
from pretrain_ops.store.keys import key_of, key_of_bytes
from pretrain_ops.store.output import Output
from pretrain_ops.tokenization.loading import load_given

PIECES_AT_ONCE = 256

_Sources = Mapping[str, tuple[Spec, list[CorpusFile]]]


def curate_corpus(spec: Spec) -> CuratedCorpus:
    """Curate the corpus. The last result is reused if nothing has changed, and otherwise only changes are redone."""
    output = Output(spec.output)
    own = [PlacedStep(step, name) for name, source in spec.corpus.sources.items() for step in expanded(source.curate)]
    placed = [*own, *(PlacedStep(step, None) for step in expanded(spec.curate))]
    steps = [each._replace(step=_with_inputs(_on_date(each.step, spec), output)) for each in placed]
    sources = {name: (own, list_source(own)) for name, own in spec.by_source().items() if own.curate}
    listed = [file for _, found in sources.values() for file in found]
    listing = [
        [[file.path, file.fingerprint, file.url, file.left_out] for file in found] for _, found in sources.values()
    ]
    inputs = [listing, [each.step.key() for each in steps], CURATE_VERSION]
    inputs_key = key_of(inputs) if all(file.fingerprint for file in listed) else None

    curated = load_result(spec)
    # Deleting the scans is how a user has the corpus read again.
    has_scans = all(scan_files(scans_folder(own)) for own, _ in sources.values())
    if curated and inputs_key and curated.inputs_key == inputs_key and has_scans and _is_whole(curated, output):
        for name, (source, found) in sources.items():
            text = curated.sources[name].text
            with source.corpus.naming_source():
                judge_reading(source, found, text.notes, text.text_bytes)
    else:
        if spec.tokenizer_path:  # Its own stage would find a wrong path only after all this work.
            load_given(spec.tokenizer_path, spec.recipe.tokenizer_kinds)
        curated = repairing_text(output, lambda: _curate(spec, steps, sources, inputs_key))
        files.write_unsynced(result_path(spec), curated.model_dump_json(exclude_defaults=True).encode())
    _remove_purged_downloads(curated, output)
    warn_of_unmatched_lines(spec, steps, curated)
    return curated


def _remove_purged_downloads(curated: CuratedCorpus, output: Output) -> None:
    """Remove the downloads that have a purged document, now that they are read. A download cannot be blanked."""
    if purged := load_purged(output):
        for source in curated.sources.values():
            blanked = {block.path.partition(SEPARATOR)[0] for block in source.uncurated if block.has_purged}
            for file in source.files:
                if file.url and (file.url in purged.files or file.path in blanked):
                    files.remove(file.path)


def _on_date(step: Step, spec: Spec) -> Step:
    """Put the files of the run's date in place of a step's dated paths."""

    def resolved(path: str) -> list[str]:
        return [file.path for file in find_files([path], spec.output, date=spec.date)] if has_date(path) else [path]

    paths = getattr(step, "paths", None) if spec.date else None
    return step.model_copy(update={"paths": [each for path in paths for each in resolved(path)]}) if paths else step


def _with_inputs(step: Step, output: Output) -> Step:
    inputs = {}
    for name, content in step.read_inputs(output.path).items():
        inputs[name] = output.in_store("curated", "inputs", key_of_bytes(content))
        files.write_if_different(inputs[name], content)
    return step.model_copy(update={"inputs": inputs})


def _input_hashes(steps: Sequence[PlacedStep]) -> Iterator[tuple[str, str]]:
    by_kind: dict[str, list[str]] = defaultdict(list)
    for step, _ in steps:
        by_kind[step.kind] += [
            *map(files.base_name, step.inputs.values()),
            *map(key_of_bytes, step.own_code().values()),
        ]
    return ((f"the files of {kind}", key_of(hashes)) for kind, hashes in by_kind.items() if hashes)


def _is_whole(curated: CuratedCorpus, output: Output) -> bool:
    stored = curated.stored_blocks(output.text_folder)
    return len(files.fingerprints(output.text_folder, stored)) == len(stored)


def _curate(spec: Spec, steps: Sequence[PlacedStep], sources: _Sources, inputs_key: str | None) -> CuratedCorpus:
    texts = {}
    for (name, (own, listed)), scans in zip(sources.items(), scan_corpus(list(sources.values())), strict=True):
        with own.corpus.naming_source():
            texts[name] = source_text(own, listed, scans)
    plan = CurationPlan(spec, steps, texts)
    work, measuring = plan.work()
    if spec.runner.kind == "local":
        with still_working(LOADING):
            for step in measuring:
                step.warm_up()
    runner_for(spec).run(work)

    counts = {name: [StepCounts(stage=steps[at].step.kind) for at in places_of(name, steps)] for name in texts}
    blocks: dict[str, list[Block]] = {name: [] for name in texts}
    dropped: dict[str, list[DroppedPart]] = {name: [] for name in texts}
    chosen: list[Placed] = []
    for piece, curated in zip(plan.pieces, _results(plan, Output(spec.output)), strict=True):
        blocks[piece.source] += curated.blocks
        dropped[piece.source] += filter(None, [curated.dropped])
        for total, more in zip(counts[piece.source], curated.steps, strict=True):
            total.add(more)
        places = places_of(piece.source, steps)
        found = [(places[each.step], each._replace(piece=piece.number)) for each in curated.candidates]
        chosen = nearest([*chosen, *found])

    totals = [StepCounts(stage=step.kind, source=source) for step, source in steps]
    for name, (own, _) in sources.items():
        places = places_of(name, steps)
        with own.corpus.naming_source():
            _check_source([steps[place].step for place in places], counts[name])
        for place, more in zip(places, counts[name], strict=True):
            totals[place].add(more)
    examples = read_examples(chosen, plan.pieces)
    sizes = {name: text.text_bytes for name, text in texts.items()}
    lists = [files.base_name(step.inputs["path"]) for step, _ in steps if isinstance(step, Blocklist)]
    return CuratedCorpus(
        inputs_key=inputs_key,
        sources={
            name: _curated_source(sources[name][1], text, blocks[name], dropped[name], counts[name])
            for name, text in texts.items()
        },
        funnel=Funnel(
            steps=totals, text_bytes=sizes, inputs=dict(_input_hashes(steps)), blocklists=lists, examples=examples
        ),
        pieces=[job.key for job in plan.jobs],
        rounds=list(plan.round_keys.values()),
        step_inputs=[files.base_name(location) for each in steps for location in each.step.inputs.values()],
    )


def _results(plan: CurationPlan, output: Output) -> Iterator[CuratedPiece]:
    for jobs in batched_by_size(plan.jobs, lambda _: 1, PIECES_AT_ONCE):
        yield from files.concurrently(lambda job: CuratedPiece.load(piece_path(output, job.key)), jobs, output.path)


def _check_source(steps: Sequence[Step], counts: Sequence[StepCounts]) -> None:
    for step, own in zip(steps, counts, strict=True):
        step.check_source(own.counts, own.reached.total())
        if own.dropped.total() == own.reached.total():
            raise InputError(
                f"No document is left after curation: {own}. Loosen {step.kind}, or take it out of curate."
            )


def _curated_source(
    listed: list[CorpusFile],
    text: SourceText,
    blocks: Sequence[Block],
    dropped: Sequence[DroppedPart],
    counts: Sequence[StepCounts],
) -> CuratedSource:
    notes = text.notes.model_copy(deep=True)
    notes.dropped += dropped
    notes.documents.curated = sum(step.dropped.total() for step in counts)
    kept = text.model_copy(update={"blocks": list(in_a_row(blocks)), "notes": notes})
    return CuratedSource(
        files=listed, text=kept, uncurated=text.blocks, key=key_of_bytes(kept.model_dump_json().encode())
    )
