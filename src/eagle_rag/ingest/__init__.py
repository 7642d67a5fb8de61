"""From bytes to chunks and vectors: submission, and the steps of a job."""
