"""Where documents come from: each kind of source, and the one engine that syncs them."""
