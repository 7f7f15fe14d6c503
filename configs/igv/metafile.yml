Collections:
  - Name: IGV
    README: configs/igv/README.md
    Paper:
      Title: Invariant Grounding for Video Question Answering

# No trained weights are published.
Models:
  - Name: igv-causal-only_comem_msrvtt
    In Collection: IGV
    Config: configs/igv/igv-causal-only_comem_msrvtt.py
  - Name: igv-causal-only_comem_msvd
    In Collection: IGV
    Config: configs/igv/igv-causal-only_comem_msvd.py
  - Name: igv-causal-only_gcn_msrvtt
    In Collection: IGV
    Config: configs/igv/igv-causal-only_gcn_msrvtt.py
  - Name: igv-causal-only_gcn_msvd
    In Collection: IGV
    Config: configs/igv/igv-causal-only_gcn_msvd.py
  - Name: igv-no-complement_comem_msrvtt
    In Collection: IGV
    Config: configs/igv/igv-no-complement_comem_msrvtt.py
  - Name: igv-no-complement_comem_msvd
    In Collection: IGV
    Config: configs/igv/igv-no-complement_comem_msvd.py
  - Name: igv-no-complement_gcn_msrvtt
    In Collection: IGV
    Config: configs/igv/igv-no-complement_gcn_msrvtt.py
  - Name: igv-no-complement_gcn_msvd
    In Collection: IGV
    Config: configs/igv/igv-no-complement_gcn_msvd.py
  - Name: igv-no-intervention_comem_msrvtt
    In Collection: IGV
    Config: configs/igv/igv-no-intervention_comem_msrvtt.py
  - Name: igv-no-intervention_comem_msvd
    In Collection: IGV
    Config: configs/igv/igv-no-intervention_comem_msvd.py
  - Name: igv-no-intervention_gcn_msrvtt
    In Collection: IGV
    Config: configs/igv/igv-no-intervention_gcn_msrvtt.py
  - Name: igv-no-intervention_gcn_msvd
    In Collection: IGV
    Config: configs/igv/igv-no-intervention_gcn_msvd.py
  - Name: igv-options_smolvlm_custom
    In Collection: IGV
    Config: configs/igv/igv-options_smolvlm_custom.py
  - Name: igv-sparse_blip_custom
    In Collection: IGV
    Config: configs/igv/igv-sparse_blip_custom.py
  - Name: igv-sparse_blip_msvd-shortcut
    In Collection: IGV
    Config: configs/igv/igv-sparse_blip_msvd-shortcut.py
  - Name: igv-sparse_blip_msvd
    In Collection: IGV
    Config: configs/igv/igv-sparse_blip_msvd.py
  - Name: igv-sparse_comem_planted
    In Collection: IGV
    Config: configs/igv/igv-sparse_comem_planted.py
  - Name: igv-sparse_gcn-small_custom
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn-small_custom.py
  - Name: igv-sparse_gcn-small_msrvtt-shortcut
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn-small_msrvtt-shortcut.py
  - Name: igv-sparse_gcn-small_msrvtt-spliced
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn-small_msrvtt-spliced.py
  - Name: igv-sparse_gcn-small_msrvtt
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn-small_msrvtt.py
  - Name: igv-sparse_gcn_msrvtt
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn_msrvtt.py
  - Name: igv-sparse_gcn_msvd
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn_msvd.py
  - Name: igv-sparse_gcn_nextgqa
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn_nextgqa.py
  - Name: igv-sparse_gcn_nextqa
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn_nextqa.py
  - Name: igv-sparse_gcn_planted-inside
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn_planted-inside.py
  - Name: igv-sparse_gcn_planted
    In Collection: IGV
    Config: configs/igv/igv-sparse_gcn_planted.py
  - Name: igv-sparse_hga_planted
    In Collection: IGV
    Config: configs/igv/igv-sparse_hga_planted.py
  - Name: igv-sparse_smolvlm_msvd
    In Collection: IGV
    Config: configs/igv/igv-sparse_smolvlm_msvd.py
  - Name: igv_blip_msvd
    In Collection: IGV
    Config: configs/igv/igv_blip_msvd.py
  - Name: igv_comem_msrvtt
    In Collection: IGV
    Config: configs/igv/igv_comem_msrvtt.py
  - Name: igv_comem_msvd
    In Collection: IGV
    Config: configs/igv/igv_comem_msvd.py
  - Name: igv_comem_planted
    In Collection: IGV
    Config: configs/igv/igv_comem_planted.py
  - Name: igv_gcn-small_custom
    In Collection: IGV
    Config: configs/igv/igv_gcn-small_custom.py
  - Name: igv_gcn-small_msrvtt
    In Collection: IGV
    Config: configs/igv/igv_gcn-small_msrvtt.py
  - Name: igv_gcn-small_msvd
    In Collection: IGV
    Config: configs/igv/igv_gcn-small_msvd.py
  - Name: igv_gcn_msrvtt
    In Collection: IGV
    Config: configs/igv/igv_gcn_msrvtt.py
  - Name: igv_gcn_msvd-appearance
    In Collection: IGV
    Config: configs/igv/igv_gcn_msvd-appearance.py
  - Name: igv_gcn_msvd-motion
    In Collection: IGV
    Config: configs/igv/igv_gcn_msvd-motion.py
  - Name: igv_gcn_msvd
    In Collection: IGV
    Config: configs/igv/igv_gcn_msvd.py
  - Name: igv_gcn_nextgqa
    In Collection: IGV
    Config: configs/igv/igv_gcn_nextgqa.py
  - Name: igv_gcn_nextqa
    In Collection: IGV
    Config: configs/igv/igv_gcn_nextqa.py
  - Name: igv_gcn_planted
    In Collection: IGV
    Config: configs/igv/igv_gcn_planted.py
  - Name: igv_hga_msrvtt
    In Collection: IGV
    Config: configs/igv/igv_hga_msrvtt.py
  - Name: igv_hga_msvd
    In Collection: IGV
    Config: configs/igv/igv_hga_msvd.py
  - Name: igv_hga_planted
    In Collection: IGV
    Config: configs/igv/igv_hga_planted.py
  - Name: igv_smolvlm_msvd
    In Collection: IGV
    Config: configs/igv/igv_smolvlm_msvd.py
  - Name: igv_vit_msvd
    In Collection: IGV
    Config: configs/igv/igv_vit_msvd.py
