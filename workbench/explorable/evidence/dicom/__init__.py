"""DICOM in and out. Only the attributes that `facts` lists ever leave a file.

Importing this package does not import pydicom, so asking `is_dicom` of a photograph is cheap.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
