_base_ = "../erm/erm_blip_msvd.py"

model = dict(
    type="mmvqa.IGV",
    grounding=dict(type="mmvqa.GroundingHead", hidden_channels=32),
    complement_loss=dict(type="mmvqa.UniformKLLoss", loss_weight=0.05),
    intervention_loss=dict(type="mmvqa.ConsistencyKLLoss", loss_weight=0.2),
    bank_size=32,  # A clip is 0.9 MB, and the bank is saved to resume.
)
# Each question is read three times.
train_dataloader = dict(batch_size=4)
optim_wrapper = dict(accumulative_counts=4)
