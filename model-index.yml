Import:
  - configs/zeroshot/metafile.yml
  - configs/erm/metafile.yml
  - configs/igv/metafile.yml
  - configs/confounder/metafile.yml
