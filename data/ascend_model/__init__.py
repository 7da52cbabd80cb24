"""Replays a CPU recording on a modelled Ascend NPU. Nothing it produces is a measurement."""
