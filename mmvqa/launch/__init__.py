"""Starting the ranks of a distributed job."""

# Variables that the launcher sets. It prints one message for all its ranks, from that folder.
ERROR_FOLDER, LAUNCHER_PID = "MMVQA_ERROR_FOLDER", "MMVQA_LAUNCHER_PID"
