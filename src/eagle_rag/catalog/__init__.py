"""What the database knows of knowledge bases, documents and their contents."""
