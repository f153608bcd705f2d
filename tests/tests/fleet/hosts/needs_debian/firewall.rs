//! iptables, nftables and firewalld.
