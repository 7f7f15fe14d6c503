_base_ = [
    "../_base_/models/gcn-small.py",
    "../_base_/datasets/custom.py",
    "../_base_/schedules/cosine_14e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    type="mmvqa.IGV",
    # Multiple choice if the table has options, and otherwise open-ended.
    head=dict(_delete_=True, type="auto"),
    grounding=dict(type="mmvqa.GroundingHead", hidden_channels=32, cell="lstm"),
    complement_loss=dict(type="mmvqa.UniformKLLoss", loss_weight=0.2),
    intervention_loss=dict(type="mmvqa.ConsistencyKLLoss", loss_weight=0.2),
)
train_dataloader = dict(batch_size=32)
