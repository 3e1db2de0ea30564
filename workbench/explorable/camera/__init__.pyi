from .kernels import Camera as Camera
from .operator import Operator as Operator
from .operator import operator_for as operator_for
