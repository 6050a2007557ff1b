"""One table of commands behind the REPL, the magics and the command line."""
