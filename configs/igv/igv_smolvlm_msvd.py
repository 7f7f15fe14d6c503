_base_ = "igv_blip_msvd.py"

model = dict(
    backbone=dict(type="mmvqa.TunedChat", name="HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
)
