Collections:
  - Name: Confounder
    README: configs/confounder/README.md

# No trained weights are published.
Models:
  - Name: confounder-poe_gcn-small_msrvtt
    In Collection: Confounder
    Config: configs/confounder/confounder-poe_gcn-small_msrvtt.py
  - Name: confounder-poe_gcn_planted-wording
    In Collection: Confounder
    Config: configs/confounder/confounder-poe_gcn_planted-wording.py
  - Name: confounder-sparse_gcn_planted
    In Collection: Confounder
    Config: configs/confounder/confounder-sparse_gcn_planted.py
  - Name: confounder_blip_msvd
    In Collection: Confounder
    Config: configs/confounder/confounder_blip_msvd.py
  - Name: confounder_gcn-small_msrvtt
    In Collection: Confounder
    Config: configs/confounder/confounder_gcn-small_msrvtt.py
  - Name: confounder_gcn_planted-wording
    In Collection: Confounder
    Config: configs/confounder/confounder_gcn_planted-wording.py
  - Name: confounder_smolvlm_msvd
    In Collection: Confounder
    Config: configs/confounder/confounder_smolvlm_msvd.py
  - Name: confounder_violet-tiny_msvd
    In Collection: Confounder
    Config: configs/confounder/confounder_violet-tiny_msvd.py
  - Name: confounder_violet_msvd
    In Collection: Confounder
    Config: configs/confounder/confounder_violet_msvd.py
  - Name: confounder_vit-tiny_msvd
    In Collection: Confounder
    Config: configs/confounder/confounder_vit-tiny_msvd.py
  - Name: confounder_vit_msrvtt
    In Collection: Confounder
    Config: configs/confounder/confounder_vit_msrvtt.py
  - Name: confounder_vit_msvd
    In Collection: Confounder
    Config: configs/confounder/confounder_vit_msvd.py
  - Name: confounder_vit_tgif-action
    In Collection: Confounder
    Config: configs/confounder/confounder_vit_tgif-action.py
  - Name: confounder_vit_tgif-count
    In Collection: Confounder
    Config: configs/confounder/confounder_vit_tgif-count.py
  - Name: confounder_vit_tgif-frame
    In Collection: Confounder
    Config: configs/confounder/confounder_vit_tgif-frame.py
  - Name: confounder_vit_tgif-transition
    In Collection: Confounder
    Config: configs/confounder/confounder_vit_tgif-transition.py
