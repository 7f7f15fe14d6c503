#!/usr/bin/env bash
# usage: dist_test.sh CONFIG [CHECKPOINT] NUM_PROCESSES [options of mmvqa test]
# For several machines, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
exec python3 "$(dirname "$0")/_run.py" mmvqa.cli.launch test "$@"
