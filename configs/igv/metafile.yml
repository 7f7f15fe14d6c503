Collections:
  - Name: IGV
    README: configs/igv/README.md
    Paper:
      Title: Invariant Grounding for Video Question Answering
Models: []
