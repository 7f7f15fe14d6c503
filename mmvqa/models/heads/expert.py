"""An expert in a shortcut. The answer's loss takes its guess as given."""

from torch import Tensor, nn
from torch.nn import functional as F

from mmvqa.models.losses import cross_entropy
from mmvqa.registry import MODELS
from mmvqa.structures import Masked


@MODELS.register_module()
class ComplementExpert(nn.Module):
    """Guesses the answer from the clips that were not selected, in training only.

    What they give away is a scene, and the same scene may lie behind the evidence.

    Args:
        clip_channels: The width of a clip's vector. The method fills it in.
        num_answers: Likewise.
        weight: The power to which the guess is taken as given.
    """

    def __init__(self, clip_channels: int, num_answers: int, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight
        self.classifier = nn.Linear(clip_channels, num_answers)
        nn.init.zeros_(self.classifier.weight)

    def forward(self, complement: Masked, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the guess ``[B, C]`` from clips ``[B, K, D]``, and the expert's own loss.

        The guess leaves out the bias: how common an answer is, the model should still learn.
        """
        counts = complement.mask.sum(1, keepdim=True)
        means = complement.zeroed().detach().sum(1) / counts.clamp(min=1)
        # Standardised over the samples that have a complement. The others get no guess.
        present = (counts > 0) / (counts > 0).sum().clamp(min=1)
        centred = (means - (present * means).sum(0)) * (counts > 0)
        scenes = centred * ((present * centred**2).sum(0) + 1e-5).rsqrt()
        guess = F.linear(scenes, self.classifier.weight)
        return self.weight * guess.detach(), cross_entropy(guess + self.classifier.bias, labels)
