from .finding import is_dicom as is_dicom
from .series import Listing as Listing
from .series import Series as Series
from .series import list_series as list_series
from .slices import read_slice as read_slice
from .slices import read_slices as read_slices
