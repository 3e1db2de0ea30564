"""Several frames of one scene: following a region through them, and fusing them."""
