_base_ = "zeroshot_smolvlm_custom.py"

test_dataloader = dict(dataset=dict(type="mmvqa.MSVDQA", data_root="data/msvd"))
