# Bundles of settings, chosen by EAGLE_RAG_PROFILE. Users add their own under `profiles:`.
embedded: {}
