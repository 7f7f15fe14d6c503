Collections:
  - Name: ERM
    README: configs/erm/README.md
Models: []
