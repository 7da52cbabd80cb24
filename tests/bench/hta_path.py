"""Prints HTA's critical path of a trace's first step as JSON. It runs among HTA's own packages."""

import json
import sys
import time

from hta.trace_analysis import TraceAnalysis

started = time.process_time()
analysis = TraceAnalysis(trace_dir=sys.argv[1])
graph, _ = analysis.critical_path_analysis(rank=0, annotation="ProfilerStep", instance_id=0)
cpu_s = time.process_time() - started
edges = graph.get_critical_path_breakdown()
on_device = edges[edges["bound_by"].isin(["gpu_compute_bound", "gpu_communication_bound"])]
tasks = graph.trace_df[graph.trace_df["index"].isin(on_device["event_idx"])]
figures = {
    "cpu_s": cpu_s,
    "path_us": float(edges["duration"].sum()),
    "device_us": float(on_device["duration"].sum()),
    "correlations": [int(each) for each in tasks["correlation"]],
}
print(json.dumps(figures))
