"""Files that are made of rows: JSON Lines and arrays, CSV and TSV, Parquet and Arrow, WikiExtractor's output."""
