"""The DAGs of a folder of specs."""

import os
from pathlib import Path
from typing import NamedTuple

from airflow.sdk import DAG

from pretrain_ops.airflow.dag import dag_of
from pretrain_ops.errors import InputError
from pretrain_ops.settings import suggest
from pretrain_ops.spec import load_spec
from pretrain_ops.spec.scheduling import After

FOLDER_VARIABLE = "PRETRAIN_OPS_SPECS"


class SpecFolder(NamedTuple):
    dags: dict[str, DAG]
    faults: list[str]


def load_folder(default: Path) -> SpecFolder:
    """Return each spec's DAG, and the errors of the specs that failed. One bad spec does not stop the others."""
    folder = Path(os.environ.get(FOLDER_VARIABLE) or default).expanduser()
    if not folder.is_dir():
        return SpecFolder({}, [f"{folder} is not a folder. Set {FOLDER_VARIABLE} to the folder of your specs."])
    found = SpecFolder({}, [])
    origins: dict[str, Path] = {}
    awaited: dict[Path, str] = {}
    for path in sorted(path for path in folder.iterdir() if _is_spec(path)):
        try:
            spec = load_spec(path)
            dag = dag_of(spec, origin=str(path))
            if isinstance(spec.schedule, After):
                awaited[path] = spec.schedule.after
        except InputError as error:
            found.faults.append(str(error))
        except Exception as error:  # noqa: BLE001 - shown as an import error, like the rest
            found.faults.append(f"{path}: {type(error).__name__}: {error}")
        else:
            if origins.setdefault(dag.dag_id, path) == path:
                found.dags[dag.dag_id] = dag
            else:
                found.faults.append(f"{path}: name: {origins[dag.dag_id]} has the same name. Rename one of the specs.")
    names = [dag_id.removeprefix("pretrain_") for dag_id in found.dags]
    for path, name in awaited.items():
        if name not in names:
            found.faults.append(
                f"{path}: schedule.after: no valid spec in this folder is named '{name}'; {suggest(name, names)}"
            )
    return found


def _is_spec(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and not path.name.startswith(".")
