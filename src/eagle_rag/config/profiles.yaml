# Bundles of settings, chosen by EAGLE_RAG_PROFILE. Users add their own under `profiles:`.
embedded: {}
quality:
  rerank:
    provider: cross-encoder
multilingual:
  embedding:
    text:
      provider: sentence-transformers
      model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
