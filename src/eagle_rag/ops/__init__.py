"""Running the service: health, metrics, logs, keys and notifications."""
