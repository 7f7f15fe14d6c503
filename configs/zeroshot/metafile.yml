Collections:
  - Name: ZeroShot
    README: configs/zeroshot/README.md

# The weights are other people's, and come from the Hugging Face hub.
Models:
  - Name: zeroshot_blip_custom
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_blip_custom.py
  - Name: zeroshot_blip_msrvtt
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_blip_msrvtt.py
  - Name: zeroshot_blip_msvd
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_blip_msvd.py
  - Name: zeroshot_blip_nextqa
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_blip_nextqa.py
  - Name: zeroshot_siglip_nextgqa
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_siglip_nextgqa.py
  - Name: zeroshot_smolvlm_custom
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_smolvlm_custom.py
  - Name: zeroshot_smolvlm_msrvtt
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_smolvlm_msrvtt.py
  - Name: zeroshot_smolvlm_msvd
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_smolvlm_msvd.py
  - Name: zeroshot_smolvlm_nextqa
    In Collection: ZeroShot
    Config: configs/zeroshot/zeroshot_smolvlm_nextqa.py
