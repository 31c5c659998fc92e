from elbowroom_cli import main

main()
