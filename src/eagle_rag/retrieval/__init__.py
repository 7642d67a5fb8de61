"""From a query to hits: scope, candidates, scores and reranking."""
