"""TFRecord files and the `tf.train.Example` messages in them, written and read without TensorFlow."""
