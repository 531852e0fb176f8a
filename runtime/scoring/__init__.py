"""Running a model on pairs."""
