"""The widgets. Each shows what the desk holds, and asks the desk for work."""
