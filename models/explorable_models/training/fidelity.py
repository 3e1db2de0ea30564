"""Stage one: the most faithful image, with the CEM inside the loop."""

from torch import Tensor

from explorable_models.metrics.fidelity import luma
from explorable_models.networks import Light, Network
from explorable_models.training.degrade import Degrader
from explorable_models.training.optimiser import Optimiser
from explorable_models.training.patches import Patches
from explorable_models.training.stage import Stage


class Fidelity(Stage):
    """Minimises each patch's RMS error, which follows mean PSNR more closely than L1 or L2."""

    def __init__(
        self, network: Network, patches: Patches, degrader: Degrader, batch: int, rate: float
    ) -> None:
        super().__init__(network, patches, degrader, batch)
        trained = network.trunk if isinstance(network, Light) else network
        self.optimiser = Optimiser(trained, self.pace, rate=rate)
        self._faithful = self.fast(network.faithful, fuse=True)

    def step(self) -> dict[str, Tensor]:
        truth = self.patches.draw(self.batch)
        evidence = self.degrader.evidence(truth)
        raw = self._faithful(evidence)
        wrong = self.degrader.consistent(raw, evidence) - truth
        # Detail is seen, and scored, mostly in luma.
        error = 0.7 * _rms(luma(wrong) - 16 / 255) + 0.3 * _rms(wrong)
        # The CEM hides any error that the camera sees; this keeps the raw output an image too.
        self.optimiser.descend(error + 0.02 * _rms(self.degrader.cem.forward(raw - truth)))
        return {"rms": error.detach() * 255}


def _rms(error: Tensor) -> Tensor:
    return (error.square().mean((1, 2, 3)) + 1e-6).sqrt().mean()
