"""Writes the profile of a small program, as either profiler would. Times are in microseconds."""

import tempfile
from collections import defaultdict
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import npulens as nl
from tests.readers.captures import T0, write_json
from tests.traces import flow, process, span

_COLUMNS = "Name,Type,Accelerator Core,Start Time(us),Duration(us),Block Dim,"
_COLUMNS += "Input Shapes,Input Data Types,Output Shapes,Output Data Types"
_PROCESSES = ("Python", "CANN", "Ascend Hardware", "HCCL", "Python GC", "AI Core Freq")
GROUP = "3985310405473756128"


class Program:
    """One host thread, a compute stream and a stream of collectives."""

    def __init__(self, device="npu"):
        self.on_npu = device == "npu"
        self.events, self.table = [], []
        self.timings, self.links, self.metadata = {}, defaultdict(lambda: [0, 0]), {}
        self.now = self.compute_free = self.link_free = T0
        self._ids, self._steps = count(1), count(1)

    @contextmanager
    def inside(self, name, cat="cpu_op", **args):
        start = self.now
        self.now += 1
        yield
        self.now += 1
        self.events.append(span(name, start, self.now - start, cat=cat, **args))

    @contextmanager
    def step(self):
        with self.inside(f"ProfilerStep#{next(self._steps)}"):
            yield
            self.wait()

    def host(self, name, dur, cat="cpu_op", **args):
        self.events.append(span(name, self.now, dur, cat=cat, **args))
        self.now += dur

    def call(self, name, dur, **args):
        """A call of the runtime."""
        cat, pid = (None, 2) if self.on_npu else ("cuda_runtime", 1)
        self.events.append(span(name, self.now, dur, cat=cat, pid=pid, **args))
        self.now += dur
        return self.events[-1]

    def wait(self):
        name = "AscendCL@aclrtSynchronizeDevice" if self.on_npu else "cudaDeviceSynchronize"
        self.call(name, max(self.compute_free, self.link_free, self.now) - self.now + 2)

    def item(self, name="aten::item"):
        with self.inside(name):
            self.wait()

    def op(self, name, dur, *, host=10, kernel="Add", shape=64, dtype="FLOAT16", blocks=48, **args):
        """An op and its kernel. `args` are the kernel's."""
        shapes = {"Input Dims": str(shape) if self.on_npu else [[shape]]}
        op, call, number = self._launch(f"aten::{name}", host, **shapes)
        start = max(self.now + 2, self.compute_free)
        self.compute_free = start + dur
        if self.on_npu:
            core = "AI_CORE" if "MatMul" in kernel else "AI_VECTOR_CORE"
            self._on_npu(span(kernel, start, dur, cat=None, pid=3, **{"Task Type": core}), op, call)
            operands = f"{shape},{dtype}"
            self.table.append(
                f"{kernel},{kernel},{core},{start},{dur},{blocks},{operands},{operands}"
            )
        else:
            self._on_gpu(kernel, start, dur, 7, number, **args)

    def collective(self, kind, dur, elements, *, transfer=None, link="HCCS", blocks=True):
        """It follows the compute so far. With `blocks`, later compute waits for it."""
        op, call, number = self._launch(f"c10d::{kind.lower()}_", 10)
        start = max(self.now + 2, self.compute_free, self.link_free)
        self.link_free = start + dur
        if blocks:
            self.compute_free = self.link_free
        if not self.on_npu:
            args = {"In msg nelems": elements, "dtype": "Float"}
            return self._on_gpu(f"ncclDevKernel_{kind}_Sum", start, dur, 20, number, **args)
        name = f"hcom_{kind}__128_{number}_1"
        task = span(name, start, dur, cat=None, pid=4, count=elements, data_type="FP32")
        self._on_npu(task, op, call)
        if transfer:
            megabytes = elements * 4 / 1e6
            times = {"Start Timestamp(us)": start, "Transit Time(ms)": transfer / 1e3}
            self.timings[f"{name}@{GROUP}"] = {
                "Communication Time Info": times,
                "Communication Bandwidth Info": {link: {"Transit Size(MB)": megabytes}},
            }
            totals = self.links[kind.lower(), link]
            totals[:] = totals[0] + megabytes, totals[1] + transfer / 1e3
        return None

    def clock(self, mhz):
        """From when the kernels so far have run."""
        ts = max(self.now, self.compute_free)
        self.events.append(
            {"ph": "C", "name": "AI Core Freq", "pid": 6, "tid": 0, "ts": ts, "args": {"MHz": mhz}}
        )

    def megatron(self, group, **sizes):
        self.metadata["distributed_args"] = {"pipeline_model_parallel_size": 1} | sizes
        self.metadata["parallel_group_info"] = {"group_name_19": {"group_name": group}}

    def backward(self):
        self.host("autograd::engine::evaluate_function: AddBackward0", 2)

    def load(self):
        with tempfile.TemporaryDirectory() as name:
            root = Path(name, "run_ascend_pt")
            if not self.on_npu:
                return nl.load(write_json(root / "gpu.json", self.events), cache=False)
            output = root / "ASCEND_PROFILER_OUTPUT"
            names = map(process, range(1, 7), _PROCESSES)
            write_json(output / "trace_view.json", [*self.events, *names])
            if self.table:
                (output / "kernel_details.csv").write_text("\n".join([_COLUMNS, *self.table, ""]))
            write_json(root / "profiler_metadata.json", self.metadata)
            chip = {
                "platform_version": 5,
                "DeviceInfo": [{"ai_core_num": 24, "aic_frequency": "1800"}],
            }
            write_json(root / "PROF_1/device_0/info.json.0", chip)
            if self.timings:
                write_json(output / "communication.json", {"step1": {"collective": self.timings}})
                write_json(output / "communication_matrix.json", self._matrix())
            return nl.load(root, cache=False)

    def findings(self, advisor):
        return nl.advise(self.load()).filter(advisor=advisor).to_dicts()

    def _matrix(self):
        keys = ("Transport Type", "Transit Size(MB)", "Transit Time(ms)")
        totals = {
            f"{kind}-total@{GROUP}": {"0-1": dict(zip(keys, (link, *figures), strict=True))}
            for (kind, link), figures in self.links.items()
        }
        return {"step1": {"collective": totals}}

    def _launch(self, name, dur, **args):
        number, op = next(self._ids), span(name, self.now, dur, **args)
        self.events.append(op)
        self.now += dur - 3
        call = self.call(
            "Node@launch" if self.on_npu else "cudaLaunchKernel", 2, correlation=number
        )
        self.now += 1
        return op, call, number

    def _on_npu(self, task, op, call):
        number = next(self._ids)
        links = [*flow("async_npu", number, op, task), *flow("HostToDevice", number, call, task)]
        self.events += [task, *links]

    def _on_gpu(self, name, start, dur, stream, number, **args):
        self.events.append(
            span(name, start, dur, cat="kernel", pid=0, tid=stream, correlation=number, **args)
        )
