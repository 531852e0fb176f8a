"""Gradual machine learning: from labelled pairs to factors, and from those to better scores."""
