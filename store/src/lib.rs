//! The journal, the job cache and the census on disk.
