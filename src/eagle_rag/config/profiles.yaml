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
cluster:
  database:
    url: postgresql://eagle@localhost:5432/eagle
  celery:
    broker_url: redis://localhost:6379/0
  index:
    url: http://localhost:19530
  storage:
    url: s3://eagle-rag
