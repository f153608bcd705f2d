//! Users, groups and their SSH keys.
