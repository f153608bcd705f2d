//! The attribute that declares a function.
