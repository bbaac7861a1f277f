"""Registers an Airflow DAG for each valid spec in $PRETRAIN_OPS_SPECS, or else in `specs/` beside this file."""

from pathlib import Path

from pretrain_ops.airflow.folder import load_folder

globals().update(load_folder(Path(__file__).with_name("specs")).dags)
