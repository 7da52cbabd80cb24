import pytest

import npulens as nl
from tests.readers.captures import (
    T0,
    Interned,
    at,
    capture_events,
    database_tables,
    ns,
    write_database,
    write_json,
)
from tests.traces import launch, load_events, span

COMMUNICATING = {
    "ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)": "AllGather",
    "ncclKernel_Reduce_RING_LL_Sum_float(ncclDevComm*)": "Reduce",
    "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL": "ReduceScatter",
    "ncclDevKernel_SendRecv": "SendRecv",
    "ncclDevKernel_Generic_1(ncclDevKernelArgsStorage<4096ul>)": None,
    "void rcclGenericKernel<1, false>(ncclDevKernelArgsStorage<4096ul>)": None,
    "mscclKernel_Sum_half_Simple_false(ncclDevComm*, mscclAlgo*)": None,
    "void sglang::cross_device_reduce_2stage<__nv_bfloat16, 8>(sglang::RankData*)": "AllReduce",
    "_ZN5aiter26cross_device_reduce_1stageIDF16bLi8EEEvPNS_8RankDataE": "AllReduce",
    "void quickreduce::allreduce_prototype_twoshot<half>": "AllReduce",
    "void (anonymous namespace)::two_shot_all_reduce_kernel_inplace<c10::Half, 16, 2>": "AllReduce",
    "void (anonymous namespace)::multimem_all_gather_kernel<16>(char*)": "AllGather",
    "c10d::symmetric_memory::barrier_kernel(unsigned int**, int)": "Barrier",
    "void flashinfer::allreduce_fusion_kernel_oneshot_lamport<1>": "AllReduce",
    "void tensorrt_llm::kernels::oneShotAllReduceKernel<__half, 4>(AllReduceParams)": "AllReduce",
    "void tensorrt_llm::kernels::moe_comm::moeA2ACombineKernel<half>": "AllToAll",
    "void deep_ep::internode_ll::dispatch<true, false, 7168>(void*)": "AllToAll",
    "void deep_ep::intranode::combine<__nv_bfloat16, 8, 768, 4096>(int4*)": "AllToAll",
    "void deep_ep::intranode::notify_dispatch<8>(int const*)": "Barrier",
    "void mori::moe::EpDispatchIntraNodeKernel<hip_bfloat16>": "AllToAll",
    "void barrier_on_stream_kernel_threadgroup<(threadgroup_t)1>(int, int)": "Barrier",
    "nvshmemi_proxy_rma_entrypoint_blocking(void*)": "SendRecv",
    "aclnnMoeDistributeDispatchV2_MoeDistributeDispatchV2": "AllToAll",
    "aclnnMoeLowLatencyDispatchV2": "AllToAll",
    "CamMoeCombineNormal": "AllToAll",
    "aclnnNotifyDispatchA2": "Barrier",
    "void deep_ep::elastic::hybrid_combine_impl<1, 2>": "AllToAll",
    "void hybrid_ep::device_sync_kernel<4>(unsigned int*)": "Barrier",
    "void mooncake::dispatch<true, 8, 4, 7168>(void*)": "AllToAll",
    "void (anonymous namespace)::dispatchKernel<10u, true, false>(int*)": "AllToAll",
    "void combineKernel<__nv_bfloat16, float, 32ul, true, true>(float*)": "AllToAll",
    "void a2a_dispatch_send_kernel<true, 16>(unsigned long)": "AllToAll",
    "void flashinfer::trtllm_alltoall::moeAllToAllKernel(MoeEpWorldInfo)": "AllToAll",
    "c10d::symmetric_memory::multimem_barrier_kernel(unsigned int*)": "Barrier",
    "c10d::nvshmem_extension::exchangeSplitAndOffset(long*)": "Barrier",
    "c10d::nvshmem_extension::allToAllV(void*)": "AllToAllV",
    "void (anonymous namespace)::all_reduce_one_shot_push_kernel<__half, 4u, true>": "AllReduce",
    "void tensorrt_llm::kernels::mnnvl::rmsNormLamport<__half, __half, 1>(__half*)": "AllReduce",
    "void minimax_reduce_qk_rms_kernel_lamport_float4<__half, 4>": "AllReduce",
    "void userbuffers_fp16_sum_inplace_gpu_mc_rmsnorm_quant<__half, 4>(int)": "AllReduce",
}
COMPUTING = [
    "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float>>",
    "void at::native::_scatter_gather_elementwise_kernel<128, 4>",
    "void cublasLt::splitKreduce_kernel<32, 16>",
    "void flash::flash_fwd_splitkv_combine_kernel<Flash_fwd_kernel_traits<128>>",
    "void softmax<flash::Allreduce<4>>(AllReduceParams)",
    "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)",
    "triton_poi_fused_add_all_reduce_0",
    "block_all_reduce_sum_f32_kernel",
    "small_reduce_kernel",
    "moe_combine_kernel",
    "_ep_dispatch_index_kernel",
    "aclnnAll_ReduceAll_ReduceAll",
    "aclnnIndex_IndexAiCpu_Index",
    "aclnnMatmulAllReduce_MatmulAllReduce",
    "AllGatherMatmul",
    "DispatchFFNCombine",
    "DispatchGmmCombineDecode",
    "DispatchLayout",
    "aclnnMoeTokenPermute_MoeTokenPermute",
    "aclnnMoeInitRoutingV3_MoeInitRoutingV3",
    "aclnnScatterReduce_ScatterElements",
    "void deep_ep::elastic::dispatch_copy_epilogue_impl<1>",
    "void deep_ep::elastic::combine_reduce_epilogue_impl<1>",
    "void hybrid_ep::scan<256, 108>(void const*)",
    "void flashinfer::trtllm_alltoall::moeLocalGatherDevice<8>(MoeEpWorldInfo)",
    "void flashinfer::trtllm_alltoall::computeSendRecvIndicesKernel<8, 1024>(MoeEpWorldInfo)",
    "void flashinfer::trtllm_allreduce::lamport_initialize_kernel<float>(float*)",
    "void dispatchKernel<128, float>(float*)",
    "void combineKernel<float, true, false>(float*)",
]


def kernels_named(names):
    return [
        event
        for number, name in enumerate(names, 1)
        for event in launch(number, number, 100 + 10 * number, 10, name=name)
    ]


def test_kernels_are_told_apart_by_name():
    profile = load_events(kernels_named([*COMMUNICATING, *COMPUTING]))
    assert dict(profile.collectives["name", "op_type"].rows()) == COMMUNICATING
    assert nl.breakdown(profile)["computing_ns"].item() == 10_000 * len(COMPUTING)


@pytest.mark.parametrize(
    ("stated", "op_type"),
    [
        ("_allgather_base", "AllGather"),
        ("all_gather_into_tensor_coalesced", "AllGather"),
        ("_reduce_scatter_base", "ReduceScatter"),
        ("allreduce_coalesced", "AllReduce"),
        ("all_to_all", "AllToAll"),
        ("all_to_allv", "AllToAllV"),
        ("gather", "Gather"),
        ("recv", "Recv"),
        ("coalesced", "SendRecv"),
    ],
)
@pytest.mark.parametrize("place", ["kernel", "op", "annotation"])
def test_the_host_says_what_a_shared_kernel_ran(stated, op_type, place):
    call, kernel = launch(1, 4, 20, 10, name="ncclDevKernel_SendRecv")
    op = span("record_param_comms", 0, 10)
    annotation = span(f"nccl:{stated}" if place == "annotation" else "nccl:", 2, 6)
    if place != "annotation":
        {"kernel": kernel, "op": op}[place]["args"]["Collective name"] = stated
    assert load_events([op, annotation, call, kernel]).collectives["op_type"].item() == op_type


def table(folder, *rows, heading="Name,Type,Accelerator Core,Start Time(us),Duration(us)"):
    name = "op_summary_1.csv" if heading.startswith("Op") else "kernel_details.csv"
    (folder / name).write_text("\n".join([f"{heading},Stream ID", *rows, ""]))
    return nl.load(folder / name)


def parts(profile):
    return nl.breakdown(profile)[
        "computing_ns", "communication_ns", "exposed_communication_ns"
    ].row(0)


@pytest.mark.parametrize(
    "helper",
    [
        "AivKernel,hcom_allReduce_,COMMUNICATION",
        "allreduceAivKernel,N/A,AI_VECTOR_CORE",
        "allreduceAicpuKernel,allreduceAicpuKernel,AI_CPU",
        "aiv_all_reduce_bfloat16_t,N/A,AI_VECTOR_CORE",
        "hcom_allReduce__1_0_1,hcom_allReduce_,HCCL",
    ],
)
@pytest.mark.parametrize("has_twin", [True, False])
def test_a_helper_counts_once_with_or_without_its_collective(tmp_path, helper, has_twin):
    twin = ["hcom_allReduce__1_0_1,hcom_allReduce_,HCCL,20,30,N/A"] * has_twin
    heading = "Op Name,OP Type,Task Type,Task Start Time(us),Task Duration(us)"
    profile = table(tmp_path, "a,Mul,AI_CORE,10,10,2", f"{helper},20,30,9", *twin, heading=heading)
    assert [kind.lower() for kind in profile.collectives["op_type"]] == ["allreduce"]
    assert profile.kernels["name"].to_list() == ["a"]
    assert parts(profile) == (10_000, 30_000, 30_000)


def test_helpers_in_a_trace_and_a_database(tmp_path):
    helper = span("AivKernel", at(40), 9, cat=None, pid=3, tid=9, **{"Task Type": "AI_VECTOR_CORE"})
    tables = database_tables()
    tables["TASK"].append(
        tables["TASK"][0] | {"globalTaskId": 2, "startNs": ns(39), "endNs": ns(50)}
    )
    tables["COMPUTE_TASK_INFO"].append(
        {"globalTaskId": 2, "name": Interned("allreduceAicpuKernel")}
    )
    database = nl.load(write_database(tmp_path / "msprof_1.db", tables))
    for profile in (load_events([*capture_events(), helper]), database):
        assert profile.kernels["name"].to_list() == ["aclnnMul_Mul"]
        assert profile.collectives["name"].to_list() == ["hcom_allReduce__1_0_1"]


def test_a_fused_matmul_computes_and_hides_its_twin_and_a_type_is_enough(tmp_path):
    profile = table(
        tmp_path,
        f"fused,MatmulAllReduce,MIX_AIC,{T0},100,2",
        f"twin,MatmulAllReduceAicpu,AI_CPU,{T0 + 10},100,9",
        f"experts,MoeDistributeCombineV2,MIX_AIV,{T0 + 200},40,2",
    )
    assert parts(profile) == (100_000, 140_000, 50_000)


def test_users_entries_come_first_and_pass_the_cache(tmp_path):
    names = ["my_ring", "cross_device_reduce_1stage"]
    for rank in (0, 1):
        path = write_json(tmp_path / f"job/rank{rank}.json", kernels_named(names))
    file = tmp_path / "kernels.toml"
    file.write_text('[[kernel]]\npattern = "cross_device"\ncounts_as = "computing"\n')
    own = [{"pattern": "^my_ring", "type": "AllGather"}, file]
    for given, expected in [(None, "AllReduce"), (own, "AllGather"), (None, "AllReduce")]:
        assert nl.load(path, communication=given).collectives["op_type"].to_list() == [expected]
    ranks = nl.load_ranks(path.parent, communication=own, workers=1)
    assert (
        ranks.collectives["name"].to_list() == ranks[1].collectives["name"].to_list() == names[:1]
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": "a", "counts_as": "copy"}, "Invalid enum value 'copy'"),
        ({"patern": "a"}, "unknown field `patern`"),
        ("my_ring", "There is no file my_ring"),
        (3, "takes dicts and paths"),
    ],
)
def test_a_bad_entry_is_refused(given, cause):
    with pytest.raises(nl.InputError, match=cause):
        nl.load("unread.json", communication=given)


@pytest.mark.parametrize("stem", ["hcom_allReduce_", "hcom_allReduce_AicpuKernel"])
def test_numbered_calls_of_a_collective_are_one_row_of_the_statistics(tmp_path, stem):
    calls = (f"{stem}_586_{n}_1,hcom_allReduce_,HCCL,{10 + 10 * n},5,N/A" for n in range(3))
    rows = nl.operator_stats(table(tmp_path, *calls), of="kernels")
    assert rows["group", "count"].rows() == [(stem, 3)]
