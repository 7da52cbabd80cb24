"""Blocks in many styles of writing, and look-alikes. Each takes [batch, length, 16] and a mask.

`@case` gives the calls of torch_npu that one pass should make, model-labelled from the code.
"""

import math
from functools import cache, partial, wraps

import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812
from torch.utils.checkpoint import checkpoint

CASES = {}
WIDTH, HEADS, HEAD = 16, 2, 8


def case(refused=None, **calls):
    def register(cls):
        CASES[cls.__name__] = cls, calls, refused
        return cls

    return register


def build(name):
    torch.manual_seed(0)
    return CASES[name][0]()


def inputs(batch, length, padding="none", dtype=torch.float32):
    x = torch.randn(batch, length, WIDTH, generator=torch.Generator().manual_seed(length))
    keep = torch.ones(batch, length, dtype=torch.bool)
    if padding != "none":
        keep[0, {"right": slice(-2, None), "left": slice(2), "all": slice(None)}[padding]] = False
    return x.to(dtype), keep


class Parts(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.both = nn.Linear(WIDTH, 2 * WIDTH)
        self.weight = nn.Parameter(torch.randn(WIDTH))
        self.eps, self.dim = 1e-3, WIDTH
        self.drop, self.act = nn.Dropout(0.25), nn.SiLU()

    def heads(self, x):
        return [p(x).unflatten(-1, (HEADS, HEAD)).transpose(1, 2) for p in (self.a, self.b, self.c)]

    def angles(self, x, width=HEAD):
        return torch.outer(torch.arange(x.shape[1]), 0.5 ** torch.arange(width // 2)).to(x.dtype)

    def targets(self, keep):
        return (keep.cumsum(1) % WIDTH).masked_fill(~keep, -100)


def future(x):
    return torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)


@case(rms_norm=1)
class UpcastNorm(Parts):
    def forward(self, x, keep):
        x = self.a(x)
        dtype = x.dtype
        x = x.to(torch.float32)
        variance = x.pow(2).mean(-1, keepdim=True)
        x = x * torch.rsqrt(variance + self.eps)
        return self.weight * x.to(dtype)


@case(rms_norm=1)
class OnePlusWeight(Parts):
    def _norm(self, x):
        return x * torch.rsqrt(self.eps + (x * x).mean(dim=-1, keepdim=True))

    def forward(self, x, keep):
        out = self._norm(x.float())
        out = out * (1 + self.weight.float())
        return out.type_as(x)


def rms(x, gain, eps=1e-5):
    return x / torch.sqrt((x**2).sum(-1, keepdim=True) / x.shape[-1] + eps) * gain


@case(rms_norm=2)
class FreeNorm(Parts):
    def forward(self, x, keep):
        return rms(self.a(rms(x, self.weight)), gain=self.weight, eps=0.1)


@case(rms_norm=1)
class InPlaceNorm(Parts):
    def forward(self, x, keep):
        h = x * torch.mean(x.square(), -1).add(self.eps).rsqrt().unsqueeze(-1)
        h *= self.weight
        return self.a(h) + x


@case(rms_norm=2)
class TorchNorm(Parts):
    def __init__(self):
        super().__init__()
        self.norm = nn.RMSNorm(WIDTH)

    def forward(self, x, keep):
        return F.rms_norm(self.a(self.norm(x * 1e-3)), (WIDTH,), eps=0.5)


@case(rms_norm=1)
class ResidualNorm(Parts):
    def forward(self, x, keep):
        total = self.a(x) + x
        scale = (total.pow(2).mean(-1, keepdim=True) + self.eps) ** -0.5
        return self.b(self.weight * total * scale), total


@case(refused="last axis")
class NormOverLength(Parts):
    def forward(self, x, keep):
        return x * torch.rsqrt(x.pow(2).mean(1, keepdim=True) + self.eps) * self.weight


@case(refused="place of epsilon")
class EpsilonOutside(Parts):
    def forward(self, x, keep):
        return x / (x.pow(2).mean(-1, keepdim=True).sqrt() + 1e-6) * self.weight


@case(refused="returns or stores")
class NormReturnsItsScale(Parts):
    def forward(self, x, keep):
        scale = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps)
        return x * scale * self.weight, scale


@case(refused="Other code can read `scale`")
class NormReadInAnotherBranch(Parts):
    def forward(self, x, keep):
        scale = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps)
        y = x * scale * self.weight
        if x.shape[1] == 1:
            y = y + scale
        return y


@case(refused="depends on `axis`")
class NormWhoseAxisVaries(Parts):
    def forward(self, x, keep):
        axis = -1 if x.shape[1] < 6 else 1
        return x * torch.rsqrt(x.pow(2).mean(axis, keepdim=True) + self.eps) * self.weight


@case(rms_norm=1)
class NormalizedAndScaled(Parts):
    def forward(self, x, keep):
        scaled = F.normalize(self.a(x), dim=-1) * self.dim**0.5
        return scaled * self.weight, F.normalize(x, dim=-1)


def rotate_half(x):
    low, high = x.chunk(2, dim=-1)
    return torch.cat((-high, low), dim=-1)


def rotate_both(q, k, cos, sin):
    return q * cos + rotate_half(q) * sin, k * cos + rotate_half(k) * sin


@case(rotary=2)
class HalfRotary(Parts):
    def forward(self, x, keep):
        q, k, _ = self.heads(x)
        angles = self.angles(x).repeat(1, 2)
        return rotate_both(q, k, angles.cos(), angles.sin())


@cache
def cached_angles(length, dtype):
    return torch.outer(torch.arange(length), 0.3 ** torch.arange(HEAD // 2)).repeat(1, 2).to(dtype)


@case(rotary=2)
class RotaryWithACache(Parts):
    def forward(self, x, keep):
        angles = cached_angles(x.shape[1], x.dtype)
        return rotate_both(*self.heads(x)[:2], angles.cos(), angles.sin())


@case(rotary=1)
class PairedRotary(Parts):
    def forward(self, x, keep):
        q, angles = self.heads(x)[0], self.angles(x)
        cos, sin = angles.cos(), angles.sin()
        even, odd = q[..., 0::2], q[..., 1::2]
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2)


@case(rotary=1)
class PartialRotary(Parts):
    def forward(self, x, keep):
        q, angles = self.heads(x)[0], self.angles(x, 4)
        a, b = q[..., :2], q[..., 2:4]
        first = a * angles.cos() + b * angles.sin()
        second = a * (-angles.sin()) + b * angles.cos()
        return torch.cat((first, second, q[..., 4:]), 3)


@case(rotary=1)
class ComplexRotary(Parts):
    def forward(self, x, keep):
        q = self.a(x).view(*x.shape[:2], HEADS, HEAD)
        angles = keep.cumsum(1)[..., None, None] * torch.arange(HEAD // 2).float()
        turns = torch.polar(torch.ones_like(angles), angles)
        pairs = torch.view_as_complex(q.float().reshape(*q.shape[:-1], -1, 2))
        return torch.view_as_real(pairs * turns).flatten(3).type_as(x)


@case(rotary=1)
class RotaryIntoSlices(Parts):
    def forward(self, x, keep):
        q, angles = self.a(x), self.angles(x, WIDTH)
        cos, sin = angles.cos(), angles.sin()
        out = torch.empty_like(q)
        out[..., 0::2] = q[..., 0::2] * cos - q[..., 1::2] * sin
        out[..., 1::2] = q[..., 0::2] * sin + q[..., 1::2] * cos
        return out


@case(rotary=3)
class UnusualRotaries(Parts):
    def forward(self, x, keep):
        (q, k, v), angles = self.heads(x), self.angles(x)
        cos, sin = angles.cos(), angles.sin()
        q = q * torch.cat((cos, cos), -1) + q.roll(HEAD // 2, -1) * torch.cat((-sin, sin), -1)
        even, odd = k[..., ::2], k[..., 1::2]
        k = torch.cat([even * cos - odd * sin, even * sin + odd * cos], -1)
        cos, sin = cos.repeat_interleave(2, -1), sin.repeat_interleave(2, -1)
        turned = torch.zeros_like(v)
        turned[..., ::2] = -v[..., 1::2]
        turned[..., 1::2] = v[..., ::2]
        return q, k, v * cos + turned * sin


@case(refused="can differ between runs")
class RotaryWhoseSplitVaries(Parts):
    def forward(self, x, keep):
        q, angles = self.heads(x)[0], self.angles(x).repeat(1, 2)
        split = (x.shape[1] - 1) % HEAD
        return q * angles.cos() + torch.cat((-q[..., split:], q[..., :split]), -1) * angles.sin()


@case(refused="pairs of columns")
class MirroredRotary(Parts):
    def forward(self, x, keep):
        q, angles = self.heads(x)[0], self.angles(x).repeat(1, 2)
        turned = torch.cat((-q[..., 4:].flip(-1), q[..., :4]), -1)
        return q * angles.cos() + turned * angles.sin()


@case(swiglu=1)
class SeparateGate(Parts):
    def forward(self, x, keep):
        gate = self.act(self.a(x))
        x = self.b(x)
        return self.c(gate * x)


@case(swiglu=1)
class MergedGate(Parts):
    def forward(self, x, keep):
        gate, up = self.both(x).chunk(2, dim=-1)
        return self.c(gate * torch.sigmoid(gate) * up)


@case(swiglu=1, geglu=1)
class GateComesSecond(Parts):
    def forward(self, x, keep):
        up, gate = self.both(x).split(WIDTH, -1)
        x = up * F.silu(gate)
        up, gate = self.both(x).split(WIDTH, -1)
        return up * F.gelu(gate)


def tanh_gelu(x):
    return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (x + 0.044715 * x**3)))


@case(swiglu=1)
class SettingsInADict(Parts):
    def __init__(self):
        super().__init__()
        self.options = {"width": WIDTH}

    def swish(me, x, beta=1.0):  # noqa: N805
        return x * torch.sigmoid(beta * x)

    def forward(me, x, keep):  # noqa: N805
        both, width = me.both(x), me.options["width"]
        return me.swish(both[..., :width]) * both[..., width:]


@case(geglu=1)
class HandGelu(Parts):
    def forward(self, x, keep):
        return tanh_gelu(self.a(x)) * self.b(x)


@case()
class SigmoidGate(Parts):
    def forward(self, x, keep):
        quick = self.c(x)
        return torch.sigmoid(self.a(x)) * self.b(x), quick * torch.sigmoid(1.702 * quick) * x


@case(refused="hooks")
class HookedActivation(Parts):
    def __init__(self):
        super().__init__()
        self.act.register_forward_hook(lambda *_: None)

    def forward(self, x, keep):
        return self.act(self.a(x)) * self.b(x)


@case(attention=1)
class FilledMask(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        scores = (q @ k.transpose(-2, -1)) / math.sqrt(HEAD)
        scores = scores.masked_fill(future(x), float("-inf"))
        return self.drop(F.softmax(scores, dim=-1)) @ v


@case(attention=1)
class MaskInABranch(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        scores = torch.matmul(q * HEAD**-0.5, k.mT)
        if not keep.all():
            scores.masked_fill_(~keep[:, None, None] | future(x), torch.finfo(x.dtype).min)
        return torch.matmul(scores.softmax(-1), v)


@case(attention=1)
class AddedMask(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        scores = torch.einsum("bhid,bhjd->bhij", q, k) * 0.3
        scores += (~keep[:, None, None] | future(x)).to(x.dtype) * torch.finfo(x.dtype).min
        weights = torch.softmax(scores.float(), -1).type_as(q)
        return torch.einsum("bhij,bhjd->bihd", weights, v), (weights if x.shape[1] == 9 else None)


@case(attention=1)
class GroupedHeads(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        k, v = k[:, :1].repeat_interleave(HEADS, 1), v[:, :1, :, :4].expand(-1, HEADS, -1, -1)
        scores = torch.bmm(q.flatten(0, 1), k.flatten(0, 1).mT).view(*q.shape[:3], -1)
        scores = (
            scores
            - torch.arange(x.shape[1]).to(x.dtype) * 0.1
            + (keep[:, None, None].to(x.dtype) - 1) * 1e4
        )
        scores = scores - scores.amax(-1, keepdim=True).detach()
        return torch.bmm(scores.view(-1, *scores.shape[2:]).softmax(2), v.flatten(0, 1))


@case(attention=2)
class TorchAttention(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        p = 0.25 if self.training else 0.0
        q = F.scaled_dot_product_attention(q, k[:, :1], v[:, :1], is_causal=True, enable_gqa=True)
        mask = keep[:, None, None] & ~future(x)
        return F.scaled_dot_product_attention(q, k, v, attn_mask=mask, scale=0.2) * (1 - p)


@case(attention=1)
class ZeroedAfterSoftmax(Parts):
    def forward(self, x, keep):
        (q, k, v), hidden = self.heads(x), ~keep[:, None, None]
        scores = (q @ k.mT / 3).masked_fill(hidden, -math.inf)
        return scores.softmax(-1).masked_fill(hidden, 0.0) @ v


@case(attention=1)
class SoftmaxWrittenOut(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        scores = (q @ k.mT).masked_fill(future(x) | ~keep[:, None, None], -1e9)
        top = scores.max(dim=-1, keepdim=True)
        weights = torch.exp(scores - top.values)
        total = weights.sum(-1, keepdim=True)
        return (weights / total) @ v, *((top[0] + top[1], total) if x.shape[1] == 9 else ())


@case(attention=1)
class MaskShapedLikeTheScores(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        scores = q @ k.mT
        scores = scores + torch.full_like(scores, -math.inf).triu(1)
        scores = scores.masked_fill((~keep[:, None, None]).expand_as(scores), -1e9)
        return scores.softmax(-1).flatten(0, 1) @ v.flatten(0, 1)


@case(refused="`tanh`")
class SoftCap(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        return (torch.tanh(q @ k.mT / 30) * 30).softmax(-1) @ v


@case(refused="`cat`")
class Sinks(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        scores = torch.cat((q @ k.mT, self.weight[0].expand(*q.shape[:3], 1)), -1)
        return scores.softmax(-1)[..., :-1] @ v


@case(refused="`softmax`")
class SoftmaxOverQueries(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        return (q @ k.mT).softmax(-2) @ v


@case(refused="returns or stores")
class KeepsItsWeights(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        self.seen = (q @ k.mT).softmax(-1)
        return self.seen @ v


@case(cross_entropy=3)
class Losses(Parts):
    def forward(self, x, keep):
        logits, target = self.a(x), self.targets(keep)
        plain = F.cross_entropy(logits.flatten(0, 1), target.flatten())
        loss = nn.CrossEntropyLoss(self.weight.detach().abs(), ignore_index=2)
        return (
            plain,
            loss(logits.transpose(1, 2), target.clamp(0)),
            F.nll_loss(logits.log_softmax(-1).view(-1, WIDTH), target.view(-1), reduction="sum"),
        )


@case(cross_entropy=1)
class GatheredLoss(Parts):
    def forward(self, x, keep):
        log_prob = F.log_softmax(self.a(x), dim=-1)
        picked = log_prob.gather(-1, self.targets(keep).clamp(0).unsqueeze(-1)).squeeze(-1)
        return -(picked * keep).sum()


@case(cross_entropy=3)
class WrittenOutLosses(Parts):
    def forward(self, x, keep):
        target = self.targets(keep).clamp(0)
        by_rows = -(F.one_hot(target, WIDTH) * self.a(x).log_softmax(-1)).sum(-1)
        logits = self.b(x)
        picked = logits.gather(-1, target[..., None]).squeeze(-1)
        by_sums = torch.log(logits.exp().sum(-1)) - picked
        from_the_end = self.targets(keep).clamp(-1).flatten()
        log_prob = self.c(x).flatten(0, 1).log_softmax(-1)
        return by_rows, by_sums, log_prob[torch.arange(len(from_the_end)), from_the_end]


@case(refused="outside the API's limits")
class SmoothedLoss(Parts):
    def forward(self, x, keep):
        target = self.targets(keep).flatten()
        return F.cross_entropy(self.a(x).flatten(0, 1), target, label_smoothing=0.1)


def doubled(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@case(rms_norm=4, swiglu=1)
class Indirect(FreeNorm):
    def __init__(self):
        super().__init__()
        self.norm, self.__shift = partial(rms, eps=0.2), 1.0

    @doubled
    def forward(self, x, keep):
        def gated(h):
            return F.silu(self.a(h)) * self.b(h)

        x = super().forward(x, keep) + self.__shift
        x = checkpoint(rms, self.norm(x, self.weight), self.weight, use_reentrant=True)
        return checkpoint(gated, x, use_reentrant=False)


class Gate(Parts):
    def __init__(self, act):
        super().__init__()
        self.function = act

    def forward(self, x):
        return self.function(self.a(x)) * self.b(x)


@case(swiglu=2, geglu=1)
class OneClassThreeActivations(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Gate(act) for act in (F.silu, nn.GELU("tanh"), F.relu))

    def forward(self, x, keep):
        for layer in (*self.layers, self.layers[0]):
            x = x + layer(x=x)
        return x


@case(refused="depends on `act`")
class OneLineTwoActivations(Parts):
    def forward(self, x, keep):
        for act in (F.silu, F.relu):
            x = act(self.a(x)) * self.b(x)
        return x


@case(refused="changes `h` in place")
class NormInPlaceOfAnArgument(Parts):
    @torch.no_grad()
    def norm(self, h):
        h.mul_(torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + self.eps))
        return h

    def forward(self, x, keep):
        h = x + 1
        y = self.norm(h)
        return y if x.shape[1] == 5 else h


@case(refused="changes `h` in place")
class NormInPlaceUnderTwoNames(Parts):
    @torch.no_grad()
    def forward(self, x, keep):
        h = self.a(x)
        same = h.view(-1, WIDTH)
        h *= torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + self.eps)
        return h if x.shape[1] == 5 else same


@case(refused="changes `gate` in place", swiglu=2)
class GatesInPlace(Parts):
    def forward(self, x, keep):
        x = F.silu(self.a(x), inplace=True) * self.b(x)
        unread = self.a(x)
        x = F.silu(unread, inplace=True) * self.b(x)
        gate = self.c(x)
        y = F.silu(gate, inplace=True) * x
        return y if self.training else y + gate


@case(refused="`part` can be changed in place")
class ViewChangedInsideANorm(Parts):
    @torch.no_grad()
    def forward(self, x, keep):
        h = self.a(x)
        part = h[..., :4]
        variance = h.pow(2).mean(-1, keepdim=True)
        if x.shape[1] != 5:
            part.zero_()
        return h * torch.rsqrt(variance + self.eps)


@case(refused="needs the same dropout")
class DroppedWeightsUsedTwice(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        weights = self.drop((q @ k.mT).softmax(-1))
        out = weights @ v
        if x.shape[1] == 9:
            out = out - weights @ v
        return out


def npu_swiglu(x):
    return x[..., :WIDTH]


@case(refused="has its own `npu_swiglu`")
class OwnFunctionWithAHelpersName(Parts):
    def forward(self, x, keep):
        if not self.training:
            return npu_swiglu(self.both(x))
        return F.silu(self.a(x)) * self.b(x)


@case(rms_norm=1)
class CalleeInATable(Parts):
    def forward(self, x, keep):
        norm = NORMS.get("rms", rms)
        return norm(x, self.weight)


NORMS = {"rms": rms}


@case(attention=1)
class AttentionInThreeFunctions(Parts):
    def scores(self, q, k):
        return q @ k.mT

    def mix(self, weights, v):
        return weights @ v

    def forward(self, x, keep):
        q, k, v = self.heads(x)
        return self.mix(self.drop(self.scores(q, k).softmax(-1)), v)


@case(attention=1)
class DroppedWeightsOnlyTransposed(Parts):
    def forward(self, x, keep):
        q, k, v = self.heads(x)
        weights = self.drop((q @ k.mT).softmax(-1))
        out = weights @ v
        return out, (None if self.training else torch.einsum("bhij->ijbh", weights))
