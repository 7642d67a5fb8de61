"""Settings: the defaults, then the profile, settings.yaml, .env and the environment."""

from eagle_rag.config.layers import Origin, explain, load, misspelt, overlooked
from eagle_rag.config.settings import NAMESPACE, Settings

__all__ = ["NAMESPACE", "Origin", "Settings", "explain", "load", "misspelt", "overlooked"]
