"""Distillation: from a teacher to the smallest student that is nearly as good."""
