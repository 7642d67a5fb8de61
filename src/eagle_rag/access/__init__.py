"""Who may do what: people, keys, roles, readers, limits, and the record of what they did."""
