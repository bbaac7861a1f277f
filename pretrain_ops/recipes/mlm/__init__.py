"""Full rows of text for RoBERTa's kind of training, which are masked as they are read."""
