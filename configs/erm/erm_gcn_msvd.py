_base_ = [
    "../_base_/models/gcn.py",
    "../_base_/datasets/msvd.py",
    "../_base_/schedules/plateau_60e.py",
    "../_base_/default_runtime.py",
]
