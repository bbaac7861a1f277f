"""The indexed datasets of Megatron-LM: a `.bin` of token ids, and an `.idx` that says where each document lies."""
