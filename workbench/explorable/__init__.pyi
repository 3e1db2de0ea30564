from . import tools as tools
from . import verdicts as verdicts
from .batching import batch as batch
from .camera.kernels import Camera as Camera
from .checks import DamagedError as DamagedError
from .checks import InputError as InputError
from .checks import keygen as keygen
from .checks import verify as verify
from .enhancement import check as check
from .evidence import read_evidence as read_evidence
from .recipe import Recipe as Recipe
from .replaying import replay as replay
from .report import write_bundle as write_bundle
from .report import write_report as write_report
from .session import Session as Session
from .training import train as train

__version__: str
