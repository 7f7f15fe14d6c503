_base_ = [
    "../_base_/models/blip.py",
    "../_base_/datasets/zeroshot.py",
    "../_base_/default_runtime.py",
]

test_dataloader = dict(dataset=dict(type="mmvqa.CustomDataset", data_root="data/custom"))
default_hooks = dict(logger=dict(interval=1))
