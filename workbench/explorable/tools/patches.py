import torch
from torch import Tensor
from torch.nn import functional as F

from explorable.engine.scene import Scene
from explorable.tools.base import Aiming
from explorable.tools.local import PATCH, local_mean, local_variance
from explorable.tools.sourced import Sourced
from explorable_audit.errors import InputError

_DICTIONARY = 1500
_STRIDE = 3
_ROUNDS = 3
_SLACK = 0.15


class Patches(Sourced, Aiming):
    """Rebuild the region from the 6x6 patches of a source, each without its mean.

    Each patch is replaced by its nearest in the source and the result projected, several times
    over. A source file should be at the size of the variant.
    """

    steps = 16

    keep_variance: bool = False
    """Take only the shape of each source patch, and keep the local variance to about 15%."""

    def target(self, scene: Scene) -> Tensor:
        source = self.content(scene).expand(-1, scene.current.shape[1], -1, -1)
        if min(*source.shape[2:], *scene.current.shape[2:]) < PATCH:
            raise InputError(
                f"the source and the image must each be {PATCH} output pixels a side or more"
            )
        stride = max(1, round((source[0, 0].numel() / _DICTIONARY) ** 0.5))
        dictionary, blurred = (_centred(im, stride)[0] for im in (source, local_mean(source, 5)))
        if self.keep_variance:
            dictionary, blurred = (F.normalize(d, dim=1, eps=1e-6) for d in (dictionary, blurred))
        contrast = _centred(scene.current, _STRIDE)[0].norm(dim=1, keepdim=True)
        size = (scene.current.shape[2], scene.current.shape[3])
        overlap = _assemble(torch.ones(len(contrast), PATCH**2).to(contrast), size)
        image = scene.current
        for done in range(_ROUNDS):
            patches, means = _centred(image, _STRIDE)
            # A soft region is nearest to the source's dullest patches, so blurred ones match first.
            keys = dictionary if done else blurred
            patches = patches if done else _centred(local_mean(image, 5), _STRIDE)[0]
            lengths = keys.square().sum(1)
            nearest = [
                torch.addmm(lengths, part, keys.T, alpha=-2).min(1).indices
                for part in patches.split(1024)
            ]
            chosen = dictionary[torch.cat(nearest)] * (contrast if self.keep_variance else 1)
            rebuilt = torch.where(overlap > 0, _assemble(chosen + means, size) / overlap, image)
            if not done:
                scene.bring_in(rebuilt)
            image = scene.project(scene.paste(rebuilt))
        if not self.keep_variance:
            return image
        # The CEM restores the coarse variation, so new shapes come on top of it, not in its place.
        before, after = (local_mean(local_variance(im)) for im in (scene.current, image))
        share = (_SLACK * before / (after - before).clamp(min=1e-12)).sqrt().clamp(max=1)
        return scene.current.lerp(image, share)


def _centred(image: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """Patches as rows, apart from the mean of each of their channels, and those means."""
    patches = F.unfold(image, PATCH, stride=stride)[0].T.unflatten(1, (-1, PATCH**2))
    means = patches.mean(2, keepdim=True).expand_as(patches)
    return (patches - means).flatten(1), means.flatten(1)


def _assemble(patches: Tensor, size: tuple[int, int]) -> Tensor:
    return F.fold(patches.T[None], size, PATCH, stride=_STRIDE)
