# A pretrain-ops spec. Relative paths start at this file's folder.
name: my_tapas                  # the DAG is pretrain_my_tapas
# schedule: "0 2 * * *"         # without it, the DAG runs when triggered

corpus:
  # A table a line: {"id": "a", "header": ["Year"], "rows": [["1999"]], "texts": ["Text from around the table"]}
  paths: [corpus/*.jsonl]       # or interactions in .txtpb or .tfrecord files; any of them may be gzipped
  shard_mb: 16                  # the typical size of a unit of work

tokenizer:
  path: vocab.txt               # TAPAS's, or BERT's uncased one:  hf:google-bert/bert-base-uncased

recipe:                         # the flags of TAPAS's create_pretrain_examples_main.py
  kind: tapas
  max_seq_length: 128
  masked_lm_prob: 0.15
  dupe_factor: 10               # records for each table, each cropped and masked anew
  min_num_rows: 0               # leave out smaller tables
  min_num_columns: 0
  always_continue_cells: true   # mask whole cells

validation:
  max_dropped_rate: 0.05        # the share of tables that may be ragged, empty or without text

output: out/my_tapas

# runner: {kind: local, workers: 4}     # by default, all usable cores

# training: {kind: builtin, model: small, epochs: 1, batch_size: 32}
# or your own trainer:
# training:
#   kind: command
#   command: [python, tapas/experiments/tapas_pretraining_experiment.py, "{flags}", --do_train,
#             --bert_config_file=bert_config.json]

# airflow: {retries: 2, timezone: UTC}
