"""The stage that checks or trains the tokenizer."""
