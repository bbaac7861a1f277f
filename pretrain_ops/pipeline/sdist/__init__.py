"""The stage that packages the running code for remote workers."""
