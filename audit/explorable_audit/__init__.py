"""The session file and its independent checker. Nothing here imports torch or the engine."""
