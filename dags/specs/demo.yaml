# What `make demo` runs. `make demo-corpus` writes its text: the Python language reference, which comes with Python.
name: demo

corpus:
  paths: [../../out/demo-corpus/*.txt]
  documents: blank_line
  shard_mb: 0.1

tokenizer:
  train: {vocab_size: 2000}

recipe:
  kind: xlnet
  bsz_per_host: 8
  seq_len: 128
  reuse_len: 64
  num_predict: 21
  num_passes: 2

output: ../../out/demo

training:
  kind: builtin
  model: tiny
  steps: 100
