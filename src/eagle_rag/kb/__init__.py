"""Living with a knowledge base: sync, delete, rebuild, verify, compact, back up and restore."""
