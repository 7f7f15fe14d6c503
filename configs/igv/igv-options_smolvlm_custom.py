# The chosen option must not change when the options move.
_base_ = "../erm/erm_blip_custom.py"

model = dict(
    type="mmvqa.Consistency",
    backbone=dict(
        type="mmvqa.TunedChat", name="HuggingFaceTB/SmolVLM2-256M-Video-Instruct", choice="letter"
    ),
    intervention=dict(type="mmvqa.RotateOptions"),
    consistency_loss=dict(type="mmvqa.ConsistencyKLLoss", loss_weight=1.0),
)
train_dataloader = dict(batch_size=8, batch_sampler=dict(type="mmvqa.FewVideosBatchSampler"))
train_cfg = dict(max_epochs=2)
