"""Parquet files with a column for each feature, written and read by PyArrow."""
