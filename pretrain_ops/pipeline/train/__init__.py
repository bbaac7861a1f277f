"""The stage that trains on a build."""
