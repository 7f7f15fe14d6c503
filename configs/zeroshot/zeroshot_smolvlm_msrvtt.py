_base_ = "zeroshot_smolvlm_custom.py"

test_dataloader = dict(dataset=dict(type="mmvqa.MSRVTTQA", data_root="data/msrvtt"))
