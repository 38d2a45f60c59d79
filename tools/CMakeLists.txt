# One folder for each program.
