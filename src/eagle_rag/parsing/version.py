"""Each content records the reader that made it, so that an upgrade can read it again."""

# Raise it when a change gives better text for files that were already read.
_VERSION = 3

READER = f"eagle-rag/{_VERSION}"
OLDER_READERS = [f"eagle-rag/{number}" for number in range(1, _VERSION)]
