"""Searching a FAQ, and grouping duplicates."""
