#!/usr/bin/env bash
# usage: dist_eval.sh NUM_PROCESSES MODEL... [options of mmvqa eval]
# For several machines, set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
exec python3 "$(dirname "$0")/_run.py" mmvqa.cli.launch eval "$@"
