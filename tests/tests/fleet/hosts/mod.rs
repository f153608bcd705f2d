//! What changes a whole host, each test in a throwaway system.

mod needs_debian;
