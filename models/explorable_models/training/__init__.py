"""Training in two stages: fidelity first, then the controls of both papers."""
