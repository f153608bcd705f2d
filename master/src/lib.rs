//! Authenticates, routes jobs and collects their returns.
