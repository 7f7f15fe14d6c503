# The authors' size, rate and batch, on one process.
_base_ = "mmvqa::erm/erm_gcn_msrvtt.py"
custom_imports = dict(imports=["projects.amu"])

model = dict(backbone=dict(_delete_=True, type="mmvqa.AMU"), head=dict(max_answers=1000))
features = dict(num_clips=20)

optim_wrapper = dict(optimizer=dict(lr=1e-3))
auto_scale_lr = dict(base_batch_size=64)
