from lnltk.cli import main

main()
