//! The settings and the condition of the system.
