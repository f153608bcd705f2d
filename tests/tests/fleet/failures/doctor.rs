//! `sylvite doctor`.
