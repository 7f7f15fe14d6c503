_base_ = "confounder_blip_msvd.py"

model = dict(
    backbone=dict(type="mmvqa.TunedChat", name="HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
)
train_dataloader = dict(batch_sampler=dict(type="mmvqa.FewVideosBatchSampler"))
