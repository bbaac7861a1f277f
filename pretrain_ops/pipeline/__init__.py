"""The stages that turn a corpus into a build and a model."""
