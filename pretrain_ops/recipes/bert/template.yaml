# A pretrain-ops spec. Relative paths start at this file's folder.
name: my_bert                   # the DAG is pretrain_my_bert
# schedule: "0 2 * * *"         # without it, the DAG runs when triggered

corpus:
  paths: [corpus/*.txt]         # files, folders or URLs: text, JSON Lines, CSV or Parquet, compressed or not
  # text_field: text            # of JSON, CSV and Parquet rows
  documents: blank_line         # in plain text; or line, file, or auto for <|endoftext|> lines
  # sentences: auto             # long lines are split; or line, or split for hard-wrapped text
  # validation_fraction: 0.01   # documents to hold out
  shard_mb: 16                  # the typical size of a unit of work

tokenizer:
  train: {vocab_size: 32000}    # or  path: vocab.txt  or  path: hf:google-bert/bert-base-uncased

recipe:                         # the flags of BERT's create_pretraining_data.py
  kind: bert
  # do_lower_case: false        # by default as the vocabulary needs; one that is trained is lower-cased
  # strip_accents: true         # likewise; one that is trained keeps accents and vowel signs
  do_whole_word_mask: false
  max_seq_length: 128           # fixed in the records: the trainer must use the same
  # max_predictions_per_seq: 20 # likewise; by default max_seq_length * masked_lm_prob, rounded up
  masked_lm_prob: 0.15
  short_seq_prob: 0.1
  dupe_factor: 10               # copies of the data, each paired and masked anew
  random_seed: 12345

output: out/my_bert

# runner: {kind: local, workers: 4}     # by default, all usable cores

# training: {kind: builtin, model: small, epochs: 1, batch_size: 32}
# or your own trainer:
# training:
#   kind: command
#   command: [python, run_pretraining.py, "{flags}", --do_train, --bert_config_file=bert_config.json]

# airflow: {retries: 2, timezone: UTC}
