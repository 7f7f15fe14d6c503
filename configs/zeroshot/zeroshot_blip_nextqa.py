_base_ = "zeroshot_blip_custom.py"

test_dataloader = dict(dataset=dict(type="mmvqa.NExTQA", data_root="data/nextqa"))
