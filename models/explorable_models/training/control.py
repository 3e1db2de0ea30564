"""Stage two: the style map T of FxSR and the control z of Explorable SR, learned together.

Each patch is rendered at neutral z, under FxSR's conditional objective (its Eq. 6), and at two
random uniform z, under the first paper's losses (its Eq. 10).
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from explorable_models.networks import GRAIN_CHANNELS, Light, Network
from explorable_models.structure import gradient_products
from explorable_models.training.critic import Critic, gradient_penalty, relativistic
from explorable_models.training.degrade import Degrader
from explorable_models.training.naturalness import unnaturalness
from explorable_models.training.objectives import asked_tensor, style_weights
from explorable_models.training.optimiser import Optimiser
from explorable_models.training.patches import Patches
from explorable_models.training.stage import Stage
from explorable_models.vgg import Vgg

_BLOCK = 48
"""Side of the blocks, in output pixels, over which structure and diversity are measured."""
_MAP_STEPS = 3


@dataclass(frozen=True)
class Weights:
    """The balance of the losses."""

    pixels: float = 20.0
    relativistic: float = 0.025
    wasserstein: float = 4.0
    range: float = 20.0
    structure: float = 0.6
    colour: float = 15.0
    map: float = 2.0
    diversity: float = 0.5
    naturalness: float = 36.0
    grid: float = 6.0
    spread: float = 0.8
    """How far two renderings should differ at T = 1, relative to the faithful image's error."""
    features: float = 1.2
    """The VGG loss at random z. The diversity term keeps it from teaching the head to ignore z."""


class Control(Stage):
    def __init__(
        self,
        network: Network,
        patches: Patches,
        degrader: Degrader,
        batch: int,
        rate: float,
        vgg: Vgg,
        weights: Weights,
    ) -> None:
        super().__init__(network, patches, degrader, batch)
        self.weights = weights
        self.critic = Critic().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        trained = network.head if isinstance(network, Light) else network
        self.optimiser = Optimiser(trained, self.pace, rate=rate, momentum=0.8)
        self.critic_optimiser = Optimiser(self.critic, self.pace, rate=rate, momentum=0.5)
        vgg = vgg.to(self.device)

        def distances(images: Tensor, truth: Tensor) -> Tensor:
            pairs = zip(vgg(images)[1:], vgg(truth)[1:], strict=True)
            gaps = [
                (a.unflatten(0, (-1, len(b))) - b).square().sum(2).mean((2, 3)) for a, b in pairs
            ]
            return torch.stack(gaps, 2)

        self._distances = self.fast(distances, fuse=True)
        self._split, self._render = self.fast(network.split), self.fast(network.render)
        self._judge = self.fast(self.critic.forward)

    def step(self) -> dict[str, Tensor]:
        n, cem, w = self.batch, self.degrader.cem, self.weights
        truth = self.patches.draw(n)
        evidence = self.degrader.evidence(truth)
        grain = torch.rand(n, GRAIN_CHANNELS, *evidence.shape[2:], device=self.device)
        raw, features, rest = self._split(evidence, (grain - 0.5) * 12**0.5)
        base = self.degrader.consistent(raw, evidence)

        # Both ends of T get extra weight: they are the settings that users take most.
        t = (torch.rand(2, n, device=self.device) * 2.2 - 0.4).clamp(0, 1)
        z = (torch.rand(2 * n, 3, device=self.device) * 2.2 - 1.1).clamp(-1, 1)
        all_t, all_z = torch.cat([t[0], t[1], t[1]]), torch.cat([torch.zeros_like(z[:n]), z])
        added = (
            self._render(
                features.repeat(3, 1, 1, 1),
                all_z[:, :, None, None].expand(-1, -1, *truth.shape[2:]),
                all_t[:, None, None, None].expand(-1, 1, *evidence.shape[2:]),
            ).unflatten(0, (3, n))
            - rest
        )
        if self.network.descriptor.domain == "medical":
            added = added.mean(2, keepdim=True).expand_as(added)
        detail = cem.null(added)
        images = base + detail
        fixed = base.detach()

        logits, scores = self._judge(images.flatten(0, 1), fixed.repeat(3, 1, 1, 1))
        with torch.no_grad():
            real_logits = self._judge(truth, fixed)[0]
        distances = self._distances(*self._shifted(images.flatten(0, 1), truth))
        objective = self.network.descriptor.objective
        w_rec, w_adv, w_levels = style_weights(objective, t[0])
        _, texture, z_levels = style_weights(objective, t[1])
        realism = torch.stack([w_adv, texture, texture])
        fooling = torch.stack([relativistic(fake, real_logits) for fake in logits.chunk(3)])
        l1 = (images[0] - truth).abs().mean((1, 2, 3))
        losses = {
            "pixels": ((0.5 + w.pixels * w_rec) * l1).mean(),
            "vgg": (w_levels * distances[0]).sum(1).mean(),
            "relativistic": w.relativistic * (realism * fooling).mean() * 2,
            "wasserstein": -w.wasserstein
            * (scores[n:].view(2, n) * (0.25 + 0.75 * texture)).mean(),
            "features": w.features * (z_levels * distances[1:]).sum(2).mean(),
            "naturalness": w.naturalness * (realism**2 * unnaturalness(images, truth)).mean(),
            # The other losses see grey alone, and would let the head answer them with false colour.
            "colour": w.colour * (detail - detail.mean(2, keepdim=True)).abs().mean(),
            "range": w.range * (images - images.clamp(0, 1)).abs().mean(),
            "structure": w.structure * self._structure(images[1:], fixed, truth, z, texture),
            "diversity": w.diversity * self._sameness(images[1:], fixed, truth, texture),
            "map": w.map * self._map(features, rest, fixed, truth, t[1]),
            "grid": w.grid * self._grid(detail.flatten(0, 1)),
            # Other cameras see what this one removes, so the head should add none of it.
            "seen": 0.5 * (added - detail).abs().mean(),
        }
        self.optimiser.descend(torch.stack(list(losses.values())).sum())
        losses |= self._train_critic(images.detach(), fixed, truth, w_adv, texture)
        return {name: loss.detach() for name, loss in losses.items()}

    def _shifted(self, *images: Tensor) -> list[Tensor]:
        """One random crop of all, so that VGG's pooling grid never locks onto the pixel grid."""
        offsets = torch.randint(16, (2, 1), device=self.device)
        rows, columns = offsets + torch.arange(images[0].shape[-1] - 16, device=self.device)
        return [image.index_select(2, rows).index_select(3, columns) for image in images]

    def _grid(self, detail: Tensor) -> Tensor:
        """The part of the detail that repeats from one evidence pixel to the next."""
        cells = F.pixel_unshuffle(detail, self.network.descriptor.scale)
        return F.avg_pool2d(cells, 6).abs().mean()

    def _structure(self, pair: Tensor, base: Tensor, truth: Tensor, z: Tensor, t: Tensor) -> Tensor:
        def tensor(image: Tensor) -> Tensor:
            return F.avg_pool2d(F.avg_pool2d(gradient_products(image), 8), _BLOCK // 8)

        given = tensor(base)
        energy = given[:, :2].sum(1, keepdim=True)
        lacking = (tensor(truth)[:, :2].sum(1, keepdim=True) - energy).maximum(0.05 * energy)
        asked = asked_tensor(z, t.repeat(2)).view(2, -1, 3, 1, 1) * lacking
        added = tensor(pair.flatten(0, 1)).unflatten(0, (2, -1)) - given
        loss: Tensor = (
            (added - asked).abs().sum(2, keepdim=True) / (lacking + 0.1 * energy + 2e-5)
        ).mean()
        return loss

    def _sameness(self, pair: Tensor, base: Tensor, truth: Tensor, t: Tensor) -> Tensor:
        def size(difference: Tensor) -> Tensor:
            # The 2x2 mean is blind to a checkerboard, the cheapest way for two images to differ.
            grey = F.avg_pool2d(F.pad(difference.mean(1, keepdim=True), (0, 1, 0, 1)), 2, 1)
            return F.avg_pool2d(grey.abs(), _BLOCK // 2)

        unknown = size(truth - base)
        wanted = self.weights.spread * t[:, None, None, None] * unknown
        return F.relu(wanted - size(pair[0] - pair[1])).mean() / unknown.mean()

    def _map(
        self, features: Tensor, rest: Tensor, base: Tensor, truth: Tensor, t: Tensor
    ) -> Tensor:
        """The error left after a few steps over z towards the real image, on part of the batch."""
        part = slice(max(1, self.batch // 4))
        style = t[part, None, None, None].expand(-1, 1, *features.shape[2:])

        def error(z: Tensor, features: Tensor, rest: Tensor) -> Tensor:
            detail = self.degrader.cem.null(self._render(features, z, style) - rest)
            return (base[part] + detail - truth[part]).abs().mean()

        z = torch.zeros_like(truth[part])
        for step in range(_MAP_STEPS):
            z.requires_grad_()
            loss = error(z, features[part].detach(), rest[part].detach())
            z = z.detach() - 0.12 / 2**step * torch.autograd.grad(loss, z)[0].sign()
        return error(z, features[part], rest[part])

    def _train_critic(
        self, images: Tensor, base: Tensor, truth: Tensor, neutral_t: Tensor, random_t: Tensor
    ) -> dict[str, Tensor]:
        n = self.batch
        logits, scores = self._judge(torch.cat([truth, *images[:2]]), base.repeat(3, 1, 1, 1))
        share = torch.rand(n // 2 + 1, 1, 1, 1, device=self.device)
        between = truth[: len(share)].lerp(images[1, : len(share)], share).requires_grad_()
        penalty = gradient_penalty(self._judge(between, base[: len(share)])[1], between)
        distance = ((scores[:n] - scores[2 * n :]) * (0.25 + 0.75 * random_t)).mean()
        sorting = sum(
            (weight * relativistic(logits[:n], fake)).mean() / 2
            for weight, fake in zip((neutral_t, random_t), logits[n:].chunk(2), strict=True)
        )
        self.critic_optimiser.descend(0.1 * sorting - 10 * distance + penalty)
        return {"critic": sorting, "distance": distance * 255, "penalty": penalty}
