"""What a kernel does, judged by its name, on an NPU or a GPU."""

import polars as pl

MATMUL = "matrix multiplications"
ATTENTION = "attention"
CONVOLUTION = "convolutions"
OPTIMIZER = "optimizer updates"
COPIES = "casts and copies"
REDUCTION = "norms and reductions"
ELEMENTWISE = "element-wise kernels"
INDEXING = "indexing"
OTHER = "other kernels"

_LONGEST_NAME = 48
# The first to match wins: a convolution's name often holds "gemm", and a copy's "elementwise".
_KINDS = (
    (ELEMENTWISE, r"^triton_poi_"),
    (REDUCTION, r"^triton_(?:red|per)_"),
    (ATTENTION, r"attention|attn|flash|fmha"),
    (CONVOLUTION, r"conv(?:[^e]|$)|fprop|dgrad|wgrad|igemm|winograd|[hs]cudnn"),
    (MATMUL, r"matmul|gemm|gemv|^cijk_|^nvjet|^triton_tem_|splitk"),
    (OPTIMIZER, r"adam|foreach|multi_tensor_apply"),
    (COPIES, r"(?:^|_)cast|copy|trans(?:data|pose)|tensormove|concat|slice|split|n[chw]+ton[chw]+"),
    (INDEXING, r"index|gather|scatter|embedding"),
    (REDUCTION, r"norm|reduce|softmax|argmax|pool|bn_|^bn"),
    (ELEMENTWISE, r"elementwise|pointwise|elu|glu|silu|swish|sigmoid|dropout|rotary"),
    (ELEMENTWISE, r"^(?:add|sub|mul|div|realdiv|exp|neg|pow|r?sqrt|square|tanh|axpy|select|fill)"),
)


def op_type() -> pl.Expr:
    """Without a kernel table, names such as `aclnnCast_CastAiCpu_Cast` still end in the type."""
    untyped = pl.when(pl.col("op_type").is_null()).then("name")
    return pl.coalesce("op_type", untyped.str.extract(r"^aclnn.*_(\w+)$"), "name", pl.lit(""))


def short_name(name: pl.Expr) -> pl.Expr:
    """A GPU kernel's name is a long template, of which the function's own name is kept."""
    bare = name.str.replace_all(r"^void |cutlass::Kernel\d*<|\(anonymous namespace\)::", "")
    return bare.str.replace(r" ?[<>(].*", "").str.replace(r".*::", "").str.head(_LONGEST_NAME)


def with_kinds(kernels: pl.DataFrame) -> pl.DataFrame:
    """Rows of `kernels`, with their `kind`."""
    spelt = op_type().str.to_lowercase()
    kinds = (pl.when(spelt.str.contains(pattern)).then(pl.lit(kind)) for kind, pattern in _KINDS)
    key = ["name", "op_type"]
    distinct = kernels.select(key).unique().with_columns(kind=pl.coalesce(*kinds, pl.lit(OTHER)))
    return kernels.join(distinct, on=key, how="left", nulls_equal=True, maintain_order="left")
