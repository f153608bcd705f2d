//! Many minions that connect at once.
