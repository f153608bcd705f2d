//! Links on which every byte costs.
