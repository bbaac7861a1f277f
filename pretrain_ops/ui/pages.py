"""The Pretraining page: every spec in brief, or one in full."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import timedelta

from markupsafe import Markup

from pretrain_ops.report import plots, rendering
from pretrain_ops.ui.addresses import address
from pretrain_ops.ui.catalog import Dag
from pretrain_ops.ui.losses import Curve
from pretrain_ops.ui.outputs import read_outputs

BUILDS_IN_BRIEF, CURVES_IN_BRIEF, CURVES_IN_FULL = 5, 3, 12

_REFRESH = """
const main = document.querySelector("main"), notice = document.querySelector("#stale");
let shown = main.innerHTML;
async function refresh() {
  if (!document.hidden) {
    const reply = await fetch(location.href).catch(() => null);
    const text = reply?.ok ? await reply.text().catch(() => "") : "";
    const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
    notice.hidden = Boolean(fresh);
    if (fresh && fresh.innerHTML !== shown) {
      shown = fresh.innerHTML;
      main.replaceChildren(...fresh.childNodes);
    }
  }
  setTimeout(refresh, 3000);
}
setTimeout(refresh, 3000);
"""
_REFRESH_HASH = base64.b64encode(hashlib.sha256(_REFRESH.encode()).digest()).decode()
POLICY = f"{rendering.POLICY}; script-src 'sha256-{_REFRESH_HASH}'; connect-src 'self'"


def overview(dags: Sequence[Dag]) -> bytes:
    return _page(dags, brief=True)


def details(dag: Dag) -> bytes:
    return _page([dag], brief=False)


def _page(dags: Sequence[Dag], brief: bool) -> bytes:
    outputs = (places for dag in dags for places in dag.places)
    return rendering.render(
        "ui/templates/specs.html",
        POLICY,
        dags=dags,
        states=read_outputs(outputs, CURVES_IN_BRIEF if brief else CURVES_IN_FULL),
        brief=brief,
        most_builds=BUILDS_IN_BRIEF if brief else None,
        script=Markup(_REFRESH),
        address=address,
        loss_plot=_loss_plot,
        timedelta=timedelta,
    )


def _loss_plot(curve: Curve) -> plots.LinePlot:
    (_, first_loss), (last_step, last_loss) = curve.first, curve.last
    summary = f"from {first_loss:.3f} to {last_loss:.3f}, at step {last_step:,}"
    if held_out := curve.held_out:
        summary += f"; validation (dots) {held_out.last[1]:.3f}, at step {held_out.last[0]:,}"
    return plots.curve(curve.name, summary, curve.points, held_out.points if held_out else ())
