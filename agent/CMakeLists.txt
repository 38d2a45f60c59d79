# The agent's targets.
