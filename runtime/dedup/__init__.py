"""De-duplication: grouping the rows that ask the same."""
