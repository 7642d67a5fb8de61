"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB files."""
