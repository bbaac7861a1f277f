# A pretrain-ops spec. Relative paths start at this file's folder.
name: my_xlnet                  # the DAG is pretrain_my_xlnet
# schedule: "0 2 * * *"         # without it, the DAG runs when triggered

corpus:
  paths: [corpus/*.txt]         # files, folders or URLs: text, JSON Lines, CSV or Parquet, compressed or not
  # text_field: text            # of JSON, CSV and Parquet rows
  documents: blank_line         # in plain text; or line, file, or auto for <|endoftext|> lines
  # sentences: auto             # long lines are split; or line, or split for hard-wrapped text
  # validation_fraction: 0.01   # documents to hold out
  shard_mb: 16                  # the typical size of a unit of work

tokenizer:
  train: {vocab_size: 32000}    # or, for a model that you have:  path: spiece.model

recipe:                         # the flags of XLNet's data_utils.py
  kind: xlnet
  bsz_per_host: 32              # fixed in the records: the trainer must use the same
  num_core_per_host: 1          # for XLNet's own trainer, its number of devices
  seq_len: 512
  # num_predict: 85             # by default, a sixth of seq_len
  # uncased: true               # by default, as the tokenizer is; one that is trained is uncased
  bi_data: true
  num_passes: 1                 # copies of the data, each masked anew

output: out/my_xlnet

# runner: {kind: local, workers: 4}     # by default, all usable cores

training:                       # optional
  kind: builtin
  model: tiny                   # tiny, small, base, large
  steps: 100
# training:
#   kind: command
#   command: [python, -O, train_gpu.py, "{flags}", --train_steps=100000, --mem_len=384]

# airflow: {retries: 2, timezone: UTC}
