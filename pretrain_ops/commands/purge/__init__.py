"""`pretrain-ops purge` removes every copy of the blocklisted documents from an output.

A build also goes if it cannot be shown to be clean, because it has no index or read the document's file with other
settings. A near copy that arrives later may not be found. An Airflow run that was between two tasks must be restarted
from its first task.
"""
