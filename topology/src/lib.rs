//! The tree: who is where, and who should answer a job.
