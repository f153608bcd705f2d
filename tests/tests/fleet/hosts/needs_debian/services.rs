//! Services, under any init system.
