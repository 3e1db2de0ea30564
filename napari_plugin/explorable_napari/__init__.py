"""The napari plugin: a controller that needs no screen, and the panel and layers over it."""
