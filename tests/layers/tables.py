"""Kernel tables written as the sequences that Ascend frameworks run. None is from an NPU."""

from tests.traces import load_text

T0 = 1736408883700000
COLUMNS = (
    "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us),Stream ID,"
    "Input Shapes,Input Data Types,Output Shapes,Output Data Types"
)

DENSE = """AddRmsNormBias MatMulV2 SplitV RmsNorm RmsNorm RopeWithSinCosCache ScatterPaKvCache
    FusedInferAttentionScore MatMulV2 AddRmsNormBias MatMulV2 SwiGlu MatMulV2"""
EXPERTS = """AddRmsNormBias MatMulV2 SplitV RopeWithSinCosCache ScatterPaKvCache
    FusedInferAttentionScore MatMulV2 AddRmsNormBias Cast MatMulV2 MoeGatingTopK
    MoeDistributeDispatchV2 GroupedMatmul SwiGlu GroupedMatmul MoeDistributeCombineV2"""
LATENT = """AddRmsNormBias MatMulV2 RmsNorm MatMulV2 BatchMatMulV2 InterleaveRope
    KvRmsNormRopeCache FusedInferAttentionScore TransposeBatchMatMul MatMulV2 AddRmsNormBias
    MatMulV2 MoeGatingTopK MoeInitRoutingV3 GroupedMatmul SwiGlu GroupedMatmul MoeTokenUnpermute
    MatMulV2 SwiGlu MatMulV2 Add"""
QUANTISED = """AddRmsNormQuant QuantBatchMatmulV3 Slice RotaryMul ReshapeAndCacheNdKernel
    PagedAttentionMaskNdKernel AscendQuantV2 QuantBatchMatmulV3 AddRmsNormQuant
    QuantBatchMatmulV3 DequantSwigluQuant QuantBatchMatmulV3"""
BEFORE, AFTER = "Fill Cast GatherV2", "AddRmsNormBias GatherV3 MatMulV2 Cast ArgMaxV2"

FORWARD = "RmsNorm MatMulV3 FlashAttentionScore MatMulV3 Add RmsNorm MatMulV3 SwiGlu MatMulV3 Add"
BACKWARD = """MatMulV3 MatMulV3 SwiGluGrad MatMulV3 MatMulV3 RmsNormGrad Add MatMulV3 MatMulV3
    FlashAttentionScoreGrad MatMulV3 MatMulV3 RmsNormGrad Add"""
LOSS = "RmsNorm MatMulV3 LogSoftmaxV2 NLLLoss NLLLossGrad LogSoftmaxGrad MatMulV3 RmsNormGrad"
TRAINING = " ".join(["GatherV2", *[FORWARD] * 3, LOSS, *[BACKWARD] * 3, "ApplyAdamW ApplyAdamW"])


def served(*layers):
    """One pass of a serving engine through these layers."""
    return " ".join([BEFORE, *layers, AFTER])


def table_text(*steps, marked=True, pause_us=500):
    """Each step is a text of kernels: `Type`, `Type:µs` or `Type:µs:inputs:outputs`, in bf16."""
    lines, time_us = [COLUMNS], 0
    for number, step in enumerate(steps):
        for word in step.split():
            op_type, dur_us, inputs, outputs = [*word.split(":"), "", "", ""][:4]
            is_collective = op_type.startswith("hcom_")
            place = ["HCCL" if is_collective else "AI_CORE", T0 + time_us, dur_us or 10]
            operands = [
                cell
                for shapes in (inputs, outputs)
                for cell in (f'"""{shapes}"""', ";".join(["DT_BF16"] * len(shapes.split(";"))))
            ]
            row = [number if marked else "N/A", op_type, op_type, *place, 2 + is_collective]
            lines.append(",".join(map(str, row + (operands if inputs else ["N/A"] * 4))))
            time_us += int(dur_us or 10) + 2
        time_us += pause_us
    return "\n".join(lines) + "\n"


def table(*steps, **options):
    return load_text(table_text(*steps, **options), "kernel_details.csv")
