"""Steps whose critical path can be worked out by hand. Times are in microseconds."""

from tests.traces import launch, span


def waiting_step(number, start, kernel_dur):
    """The host works for 100, waits for a kernel in `aten::item`, then works for 300."""
    done = start + 100 + kernel_dur
    return [
        span(f"ProfilerStep#{number}", start, 400 + kernel_dur, cat="user_annotation"),
        span("aten::mm", start, 100),
        *launch(2 * number + 1, start + 99, start + 100, kernel_dur, name="gemm"),
        span("aten::item", start + 100, kernel_dur),
        span(
            "cudaStreamSynchronize",
            start + 100,
            kernel_dur,
            cat="cuda_runtime",
            correlation=2 * number + 2,
        ),
        span("aten::sort", done, 300),
    ]


# Step 1 takes 1,000 and is limited by its kernel. Step 2 takes 500, and is limited by the host.
TWO_STEPS = waiting_step(1, 0, 600) + waiting_step(2, 1000, 100)
