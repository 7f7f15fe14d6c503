_base_ = "zeroshot_blip_custom.py"

test_dataloader = dict(dataset=dict(type="mmvqa.MSRVTTQA", data_root="data/msrvtt"))
