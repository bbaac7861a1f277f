# A pretrain-ops spec. Relative paths start at this file's folder.
name: my_tokens                 # the DAG is pretrain_my_tokens
# schedule: "0 2 * * *"         # without it, the DAG runs when triggered

corpus:
  paths: [corpus/*.txt]         # files, folders or URLs: text, JSON Lines, CSV or Parquet, compressed or not
  # text_field: text            # of JSON, CSV and Parquet rows
  documents: file               # in plain text; or blank_line, or line
  separator: "<|endoftext|>"    # a file that has such lines is divided at them
  # validation_fraction: 0.01   # documents to hold out
  shard_mb: 16                  # the typical size of a unit of work

tokenizer:
  train: {kind: byte_bpe, vocab_size: 32000}    # or one that you have:
  # path: tokenizer.json        # a SentencePiece model, or hf:openai-community/gpt2

recipe:
  kind: tokens
  # bos_token: "<s>"            # by default, what the tokenizer puts first
  # eos_token: "<|endoftext|>"  # by default, the model's own

record_format: megatron         # or tfrecord, parquet or arrayrecord
output: out/my_tokens

# runner: {kind: local, workers: 4}     # by default, all usable cores

# training:                     # {flags} becomes --data-path, with each file's weight
#   kind: command
#   command: [torchrun, pretrain_gpt.py, "{flags}", --split, "100,0,0", --save, "{model_dir}"]

# airflow: {retries: 2, timezone: UTC}
