"""GE's engines, and the kernel library that each one runs."""

TF_ENGINE = "DNN_VM_AICPU"
TF_KERNEL_LIB = "aicpu_tf_kernel"
LOCAL_ENGINE = "DNN_VM_GE_LOCAL"

_ENGINE_OF_LIB = {
    "AIcoreEngine": "AIcoreEngine",
    TF_KERNEL_LIB: TF_ENGINE,
    "aicpu_ascend_kernel": "DNN_VM_AICPU_ASCEND",
    "DNN_VM_GE_LOCAL_OP_STORE": LOCAL_ENGINE,
    "DNN_VM_RTS_OP_STORE": "DNN_VM_RTS",
}
_LIB_OF_ENGINE = {engine: lib for lib, engine in _ENGINE_OF_LIB.items()}


def engine_and_lib(engine: str | None, lib: str | None) -> tuple[str | None, str | None]:
    """Dumps often record only one of the pair."""
    return (
        engine or _ENGINE_OF_LIB.get(lib or "", lib) or None,
        lib or _LIB_OF_ENGINE.get(engine or ""),
    )
