"""Networks, their training, their shipped weights, and the papers' metrics."""
