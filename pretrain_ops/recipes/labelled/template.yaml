# A pretrain-ops spec. Relative paths start at this file's folder.
name: my_classifier             # the DAG is pretrain_my_classifier
# schedule: "0 2 * * *"         # without it, the DAG runs when triggered

corpus:
  paths: [corpus/*.csv]         # CSV, TSV, JSON Lines, Parquet, or lines like `__label__x text`
  # columns: {text: text, text_b: text_b, label: label, id: id, domain: domain}
  validation_fraction: 0.1      # held out, for accuracy and F1; remove it if the data has a dev file

tokenizer:
  path: hf:google-bert/bert-base-uncased    # or a vocab.txt

recipe:
  kind: labelled
  layout: joint                 # or pair, or student
  max_seq_length: 128
  label_type: multi_class       # or multi_label
  # labels: [negative, positive]    # by default found and sorted, and then kept
  # teacher: out/my_teacher/predictions.tfrecord    # for a student

output: out/my_classifier

# runner: {kind: local, workers: 4}     # by default, all usable cores

# training: {kind: builtin, model: hf:google-bert/bert-base-uncased, epochs: 3}

# airflow: {retries: 2, timezone: UTC}
