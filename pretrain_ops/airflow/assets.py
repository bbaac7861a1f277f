"""The Assets by which one spec's DAG starts another's."""

from airflow.sdk import Asset


def build_asset(spec_name: str) -> Asset:
    """Return the Asset that a spec's `validate_records` updates."""
    return Asset(name=f"pretrain_{spec_name}")


def predictions_asset(spec_name: str) -> Asset:
    """Return the Asset that a spec's `export_predictions` updates. Spec names have no dot, so it cannot clash."""
    return Asset(name=f"pretrain_{spec_name}.predictions")
