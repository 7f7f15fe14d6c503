_base_ = [
    "../_base_/models/gcn.py",
    "../_base_/datasets/nextqa.py",
    "../_base_/schedules/plateau_60e.py",
    "../_base_/default_runtime.py",
]

model = dict(text_encoder=dict(frozen=False), head=dict(type="mmvqa.MultipleChoiceHead"))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(text_encoder=dict(lr_mult=0.1))))
