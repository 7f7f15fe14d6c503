_base_ = [
    "../_base_/models/gcn-small.py",
    "../_base_/datasets/msvd.py",
    "../_base_/schedules/cosine_12e.py",
    "../_base_/default_runtime.py",
]

train_dataloader = dict(batch_size=128)
