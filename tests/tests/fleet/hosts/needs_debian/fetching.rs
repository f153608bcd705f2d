//! What comes from elsewhere: HTTP, archives and git.
