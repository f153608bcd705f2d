//! What stands for `zeromq` in a build without that feature: sockets that cannot be made.

use std::net::{IpAddr, SocketAddr};

use super::ClassicError;

pub(super) enum Dealer {}
pub(super) enum Subscriber {}

impl Dealer {
    pub async fn connect(_: SocketAddr, _: Option<IpAddr>) -> Result<Self, ClassicError> {
        Err(ClassicError::NoZeroMq)
    }

    pub async fn send(&mut self, _: Vec<u8>) -> Result<(), ClassicError> {
        match *self {}
    }

    pub async fn next(&mut self) -> Result<Vec<u8>, ClassicError> {
        match *self {}
    }
}

impl Subscriber {
    pub async fn connect(_: SocketAddr, _: Option<IpAddr>, _: Option<&str>) -> Result<Self, ClassicError> {
        Err(ClassicError::NoZeroMq)
    }

    pub async fn next(&mut self) -> Result<Vec<u8>, ClassicError> {
        match *self {}
    }
}
