from eagle_rag.cli import main

main()
