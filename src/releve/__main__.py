from releve.cli.main import main

main()
