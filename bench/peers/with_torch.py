"""The PyTorch peer."""

import torch

from serve import VALUE, holds, serve


def filled(size: int) -> torch.Tensor:
    return torch.full((size,), VALUE, dtype=torch.uint8, device="cuda")


def equal_all(size: int) -> float:
    buffer = filled(size)
    return holds(11, lambda: (buffer == VALUE).all().item())


def aminmax(size: int) -> float:
    buffer = filled(size)
    return holds(11, lambda: all(end.item() == VALUE for end in torch.aminmax(buffer)))


torch.cuda.init()
serve(equal_all, aminmax)
