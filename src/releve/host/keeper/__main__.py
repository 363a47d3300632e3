from releve.host.keeper.supervisor import main

main()
