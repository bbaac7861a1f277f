"""The stage that exports a teacher's predictions."""
