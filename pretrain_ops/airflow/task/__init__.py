"""What runs in a task's own process. Nothing in this package may import Airflow."""
