"""Where a job runs: in this process or the ranks of an MPI job, or on Apache Flink."""
