from medoidal.cli import main

main()
