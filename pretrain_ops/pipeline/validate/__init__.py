"""The stage that validates the records and publishes the build."""
