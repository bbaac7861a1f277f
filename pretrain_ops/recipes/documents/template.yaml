# A pretrain-ops spec. Relative paths start at this file's folder.
name: my_documents              # the DAG is pretrain_my_documents
# schedule: "0 2 * * *"         # without it, the DAG runs when triggered

corpus:
  paths: [corpus/*.txt]         # files, folders or URLs: text, JSON Lines, CSV, Parquet or WARC, compressed or not
  documents: file               # in plain text; or blank_line, or line
  # text_field: text            # of JSON, CSV and Parquet rows
  # id_field: id                # without one, a document goes by its file's path or a hash of its text
  # metadata: [url, date]       # other fields to keep
  # validation_fraction: 0.01   # documents to hold out
  shard_mb: 16                  # the typical size of a unit of work

recipe:
  kind: documents

record_format: parquet          # or tfrecord, or arrayrecord
output: out/my_documents

# runner: {kind: local, workers: 4}     # by default, all usable cores

# airflow: {retries: 2, timezone: UTC}
