"""Reading pair files and writing scored ones."""
