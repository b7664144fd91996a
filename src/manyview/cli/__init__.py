"""The command line. Commands import the library when they run, to keep `--help` fast."""
