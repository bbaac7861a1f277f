"""What jobs on Dataflow and on Vertex AI have in common: their names, their errors, and polling them."""
