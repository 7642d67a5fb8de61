"""The tools by which a model looks things up: our own language model, and agents over MCP."""
