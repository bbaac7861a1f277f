"""Shows broken specs as an import error.

Airflow drops every DAG of a file that raises, so this cannot be done where the valid specs are registered.
"""

from pathlib import Path

from pretrain_ops import InputError
from pretrain_ops.airflow.folder import load_folder

if faults := load_folder(Path(__file__).with_name("specs")).faults:
    raise InputError("These specs have no DAG until their errors are fixed:\n" + "\n".join(faults))
