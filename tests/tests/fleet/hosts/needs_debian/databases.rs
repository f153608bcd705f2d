//! The users, databases and grants of PostgreSQL and MySQL.
