//! The functions and grains of a host.
