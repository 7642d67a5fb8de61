"""OCR: the words that a picture of a page shows."""
