"""The SQLite exports of torch_npu, MindSpore and msprof."""
