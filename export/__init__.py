"""qm-export: from a checkpoint to a model folder."""
