"""The Spark engine: passes and diffs run in the cluster, over views of the source."""
