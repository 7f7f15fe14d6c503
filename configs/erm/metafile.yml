Collections:
  - Name: ERM
    README: configs/erm/README.md

# No trained weights are published.
Models:
  - Name: erm_blip_custom
    In Collection: ERM
    Config: configs/erm/erm_blip_custom.py
  - Name: erm_blip_msvd-shortcut
    In Collection: ERM
    Config: configs/erm/erm_blip_msvd-shortcut.py
  - Name: erm_blip_msvd
    In Collection: ERM
    Config: configs/erm/erm_blip_msvd.py
  - Name: erm_comem_msrvtt
    In Collection: ERM
    Config: configs/erm/erm_comem_msrvtt.py
  - Name: erm_comem_msvd
    In Collection: ERM
    Config: configs/erm/erm_comem_msvd.py
  - Name: erm_comem_planted
    In Collection: ERM
    Config: configs/erm/erm_comem_planted.py
  - Name: erm_gcn-small_custom
    In Collection: ERM
    Config: configs/erm/erm_gcn-small_custom.py
  - Name: erm_gcn-small_msrvtt-shortcut
    In Collection: ERM
    Config: configs/erm/erm_gcn-small_msrvtt-shortcut.py
  - Name: erm_gcn-small_msrvtt-spliced
    In Collection: ERM
    Config: configs/erm/erm_gcn-small_msrvtt-spliced.py
  - Name: erm_gcn-small_msrvtt
    In Collection: ERM
    Config: configs/erm/erm_gcn-small_msrvtt.py
  - Name: erm_gcn-small_msvd
    In Collection: ERM
    Config: configs/erm/erm_gcn-small_msvd.py
  - Name: erm_gcn_msrvtt
    In Collection: ERM
    Config: configs/erm/erm_gcn_msrvtt.py
  - Name: erm_gcn_msvd-appearance
    In Collection: ERM
    Config: configs/erm/erm_gcn_msvd-appearance.py
  - Name: erm_gcn_msvd-motion
    In Collection: ERM
    Config: configs/erm/erm_gcn_msvd-motion.py
  - Name: erm_gcn_msvd
    In Collection: ERM
    Config: configs/erm/erm_gcn_msvd.py
  - Name: erm_gcn_nextqa
    In Collection: ERM
    Config: configs/erm/erm_gcn_nextqa.py
  - Name: erm_gcn_planted-oracle
    In Collection: ERM
    Config: configs/erm/erm_gcn_planted-oracle.py
  - Name: erm_gcn_planted-wording
    In Collection: ERM
    Config: configs/erm/erm_gcn_planted-wording.py
  - Name: erm_gcn_planted
    In Collection: ERM
    Config: configs/erm/erm_gcn_planted.py
  - Name: erm_hga_msrvtt
    In Collection: ERM
    Config: configs/erm/erm_hga_msrvtt.py
  - Name: erm_hga_msvd
    In Collection: ERM
    Config: configs/erm/erm_hga_msvd.py
  - Name: erm_hga_planted
    In Collection: ERM
    Config: configs/erm/erm_hga_planted.py
  - Name: erm_smolvlm_msvd
    In Collection: ERM
    Config: configs/erm/erm_smolvlm_msvd.py
  - Name: erm_vit_msrvtt
    In Collection: ERM
    Config: configs/erm/erm_vit_msrvtt.py
  - Name: erm_vit_msvd
    In Collection: ERM
    Config: configs/erm/erm_vit_msvd.py
  - Name: erm_vit_tgif-action
    In Collection: ERM
    Config: configs/erm/erm_vit_tgif-action.py
  - Name: erm_vit_tgif-count
    In Collection: ERM
    Config: configs/erm/erm_vit_tgif-count.py
  - Name: erm_vit_tgif-frame
    In Collection: ERM
    Config: configs/erm/erm_vit_tgif-frame.py
  - Name: erm_vit_tgif-transition
    In Collection: ERM
    Config: configs/erm/erm_vit_tgif-transition.py
