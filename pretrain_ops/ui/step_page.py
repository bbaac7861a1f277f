"""The page of one training step."""

from pretrain_ops.errors import InputError
from pretrain_ops.report import plots
from pretrain_ops.storage import files
from pretrain_ops.store.output import Output
from pretrain_ops.tracing.steps import step_records
from pretrain_ops.ui import trainings
from pretrain_ops.ui.explorer import PAGE_SIZE, Explorer, NotFound, ShownRecord, render_view
from pretrain_ops.ui.history import history
from pretrain_ops.ui.losses import curve_around
from pretrain_ops.ui.site import Site


def step_page(site: Site, name: str, step: int, page: int) -> bytes:
    """Show the losses around a step, and the records and documents that the step trained on."""
    for places in site.places:
        latest = Output(places.output).latest()
        models = trainings.find_models(places, history(places.output), latest.id if latest else None)
        if model := next((each for each in models if each.name == name), None):
            break
    else:
        raise NotFound("This output has no training of that name.")
    near, numbers, records, build_id = curve_around(model.metrics, step), list[int](), list[ShownRecord](), None
    try:
        index, numbers, notes = step_records(files.join(*model.folder), step)
        # The model's folder names its build, which is shown only if this output has it.
        explorer, build_id = Explorer(site, index.build.id), index.build.id
        records, more = explorer.shown_records(numbers[(page - 1) * PAGE_SIZE : page * PAGE_SIZE], "train", False)
        notes = [*notes, *more]
    except (InputError, NotFound) as error:
        notes = [str(error)]
    own = [point for point in near.points if point[0] == step] if near else []
    return render_view(
        "step",
        site,
        build_id,
        page,
        name=name,
        training=trainings.describe(places, model, is_running=False),
        step=step,
        loss=own[0][1] if own else None,
        plot=near and plots.curve("Around this step", "Click another step.", near.points, own, near.peaks),
        records=records,
        total=len(numbers),
        notes=notes,
    )
