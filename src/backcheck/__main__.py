from backcheck.cli import main

main()
