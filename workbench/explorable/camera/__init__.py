"""The camera: kernels, the downsampling operator and the consistency enforcing module (CEM)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
