"""Mixtures of experts with a module for each expert, in styles that transformers does not have."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as f

WIDTH, EXPERTS, CHOSEN = 16, 4, 2


class Expert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate, self.up = nn.Linear(WIDTH, 24, False), nn.Linear(WIDTH, 24, False)
        self.down = nn.Linear(24, WIDTH, False)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.down(f.silu(self.gate(x)) * self.up(x))
        return out


Dispatch = Callable[[nn.ModuleList, Tensor, Tensor, Tensor], Tensor]


class Mixture(nn.Module):
    """A module for each expert. `dispatch` takes them, the tokens, and the weights and choices."""

    def __init__(self, dispatch: Dispatch) -> None:
        super().__init__()
        self.router, self.dispatch = nn.Linear(WIDTH, EXPERTS, False), dispatch
        self.experts = nn.ModuleList(Expert() for _ in range(EXPERTS))

    def forward(self, x: Tensor) -> Tensor:
        weights, chosen = self.router(x).softmax(1, torch.float).topk(CHOSEN)
        weights = weights / weights.sum(-1, keepdim=True)
        return self.dispatch(self.experts, x, weights, chosen)


def by_one_hot(experts: nn.ModuleList, x: Tensor, weights: Tensor, chosen: Tensor) -> Tensor:
    """Every expert runs, as in Mixtral and Qwen's models before transformers 5."""
    out, is_chosen = torch.zeros(x.shape), f.one_hot(chosen, EXPERTS).permute(2, 1, 0)
    for number, expert in enumerate(experts):
        place, token = torch.where(is_chosen[number])
        part = expert(x[None, token].reshape(-1, WIDTH)) * weights[token, place, None]
        out.index_add_(0, token, part.to(x.dtype))
    return out


def by_comparing(experts: nn.ModuleList, x: Tensor, weights: Tensor, chosen: Tensor) -> Tensor:
    out = torch.zeros_like(x)
    for number, expert in enumerate(experts):
        token, place = torch.where(chosen == number)
        out[token] += weights[token, place, None] * expert(x[token])
    return out


def by_masks(experts: nn.ModuleList, x: Tensor, weights: Tensor, chosen: Tensor) -> Tensor:
    x, flat = x.repeat_interleave(CHOSEN, 0), chosen.view(-1)
    out = torch.empty_like(x)
    for number, expert in enumerate(experts):
        out[flat == number] = expert(x[flat == number])
    return (out.view(-1, CHOSEN, WIDTH) * weights.unsqueeze(-1)).sum(1)


def by_sorting(experts: nn.ModuleList, x: Tensor, weights: Tensor, chosen: Tensor) -> Tensor:
    counts = chosen.view(-1).bincount(minlength=EXPERTS).tolist()
    order = chosen.view(-1).argsort()
    parts = x[order // CHOSEN].split(counts)
    joined = torch.cat([expert(part) for expert, part in zip(experts, parts, strict=True)])
    out = torch.empty_like(joined)
    out[order] = joined
    return (out.view(-1, CHOSEN, WIDTH) * weights.unsqueeze(-1)).sum(1)


def by_routing_map(experts: nn.ModuleList, x: Tensor, weights: Tensor, chosen: Tensor) -> Tensor:
    """With a [tokens, experts] map, as Megatron routes."""
    probs = torch.zeros(len(x), EXPERTS).scatter(1, chosen, weights)
    routed = (probs > 0).T.contiguous()
    counts = routed.sum(1).tolist()
    order = torch.arange(len(x)).expand(EXPERTS, -1).masked_select(routed)
    parts = x.index_select(0, order).split(counts)
    joined = torch.cat([expert(part) for expert, part in zip(experts, parts, strict=True)])
    joined = joined * probs.T.contiguous().masked_select(routed).unsqueeze(-1)
    return torch.zeros(x.shape).scatter_add_(0, order.unsqueeze(1).expand(-1, WIDTH), joined)


def two_layers(dispatch: Dispatch, is_training: bool) -> Callable[[], object]:
    model, x = nn.Sequential(Mixture(dispatch), Mixture(dispatch)), torch.randn(12, WIDTH)
    return (lambda: model(x).sum().backward()) if is_training else torch.no_grad()(lambda: model(x))


DISPATCHES = (by_one_hot, by_comparing, by_masks, by_sorting, by_routing_map)
