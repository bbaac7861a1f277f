# Rebuilds every night what has changed in the demo's text. Airflow leaves a new DAG paused until you switch it on.
name: nightly
schedule: "0 2 * * *"

corpus:
  paths: [../../out/demo-corpus/*.txt]
  documents: blank_line
  shard_mb: 0.1

tokenizer:
  train: {vocab_size: 2000}   # Trained on the first night, and then kept.

recipe:
  kind: bert
  max_seq_length: 128

validation:
  max_shrink: 0.1             # A night that has lost over a tenth of the corpus fails, and LATEST stays.

output: ../../out/nightly
keep: 3

# To train after each night that changed something, from the last model's weights:
# training: {kind: builtin, model: tiny, steps: 100, on_new_build: continue}

airflow:
  timezone: UTC
  retries: 2
