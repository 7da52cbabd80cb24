"""What an op or a kernel does in a layer, judged by its name, on an NPU, a GPU or a CPU."""

from enum import IntEnum, auto

import polars as pl


class Role(IntEnum):
    OTHER = auto()
    ATTENTION = auto()
    SOFTMAX = auto()
    MATMUL = auto()
    CONVOLUTION = auto()
    # Routing, and the experts' own kernels.
    EXPERTS = auto()
    ACTIVATION = auto()
    NORM = auto()
    # The pieces of a norm that is written out, and the `tanh` that shows a power to be a GELU's.
    POWER = auto()
    ROOT = auto()
    MULTIPLY = auto()
    CAST = auto()
    TANH = auto()
    # After a convolution, the time step of a state-space or linear-attention block.
    SOFTPLUS = auto()
    # These lie around the layers. A lookup may also lie inside them.
    EMBEDDING = auto()
    HEAD = auto()
    OPTIMIZER = auto()
    LOOKUP = auto()
    SCATTER = auto()


# The first to match wins. A GPU kernel's name includes its library's and its arguments' names.
_PATTERNS = (
    (Role.OPTIMIZER, r"^optimizer\.step|adam|lamb(?:$|[^d])|sgd|applymomentum"),
    (Role.HEAD, r"log_?softmax|nll_?loss|cross_?entropy|arg_?max|multinomial|sampl(?:er|ing)"),
    (Role.NORM, r"(?:rms|layer|group)_?norm|^triton_(?:red|per)_.*rsqrt|(?:^|:)ln_(?:fwd|bwd)"),
    (Role.SOFTMAX, r"^triton_(?:red|per)_.*softmax"),
    (Role.ACTIVATION, r"^triton_poi_.*(?:silu|gelu|relu)"),
    (Role.EMBEDDING, r"^triton_(?:poi|red|per)_.*embedding"),
    (Role.OTHER, r"^triton_(?:poi|red|per)_|rotary|(?:^|[^a-z])m?rope|metadata|prepare_|tiling"),
    (Role.OTHER, r"and_?cache|kv_indices|mla_?pr(?:olog|eprocess)|attention_?mask$"),
    # These finish the matmul before them.
    (Role.OTHER, r"splitk_?reduce|postgsu"),
    (
        Role.ATTENTION,
        r"attention|attn|fmha|sdpa|flash(?:_fwd|_bwd|_mla|::)|batch(?:decode|prefill)with"
        r"|(?:^|[^a-z])mla(?:_|kernel|$)|ringmla|^_(?:fwd|bwd)_(?:grouped_)?kernel|(?:^|:)pa_"
        r"|(?:^|[^a-z])mha(?:_|$|[(<])|delta_?rule|selective_(?:scan|state)|chunk_scan",
    ),
    (
        Role.EXPERTS,
        r"moe|expert|routing|top_?k|grouped_?(?:mm|matmul|gemm)|matmul_ogs|dispatch_?ffn",
    ),
    (Role.SOFTMAX, r"soft_?max"),
    (Role.CONVOLUTION, r"conv(?:[^e]|$)|fprop|winograd"),
    (Role.MATMUL, r"matmul|gemm|gemv|^cijk_|^nvjet|^triton_tem_|marlin|wvsplitk|cublas"),
    (Role.MATMUL, r"::(?:\w*linear|\w*mm_?|einsum)$|^ffn(?:v\d)?$"),
    (Role.ACTIVATION, r"[rg]elu|silu|swish|glu|act_and_mul"),
    (Role.EMBEDDING, r"embedding"),
    (Role.SOFTPLUS, r"softplus"),
    (Role.TANH, r"tanh"),
    (Role.ROOT, r"rsqrt"),
    (Role.POWER, r"(?:^|:)(?:pows?|square)$|pow_tensor_scalar"),
    (Role.SCATTER, r"scatter|index_?(?:put|add)"),
    (Role.LOOKUP, r"gather|index_?select|(?:^|[^a-z])a?range"),
    (Role.MULTIPLY, r"(?:^|:)muls?_?$|mulfunctor"),
    (Role.CAST, r"^cast$|::(?:to|type_as)$|copy_kernel"),
)
GRADIENT = r"(?i)grad(?:$|[^i])|backward|bwd|bprop|backprop"


def role_of(name: pl.Expr) -> pl.Expr:
    spelt = name.str.to_lowercase()
    roles = (pl.when(spelt.str.contains(pattern)).then(int(role)) for role, pattern in _PATTERNS)
    return pl.coalesce(*roles, int(Role.OTHER)).cast(pl.Int8)
