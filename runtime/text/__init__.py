"""From a question to token ids."""
