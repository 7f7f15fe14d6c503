_base_ = "../erm/erm_blip_msvd.py"

model = dict(
    type="mmvqa.Confounder",
    confounders=dict(
        type="mmvqa.ConfounderHead", num_queries=8, num_layers=1, num_heads=4, mlp_ratio=1
    ),
    confounder_loss=dict(type="mmvqa.GCELoss"),
)
custom_hooks = [dict(type="mmvqa.ConfounderDropoutHook")]
