//! The driver against the simulator and against scripted devices.

mod calls;
mod fuzz;
mod limits;
mod logins;
mod profiles;
mod server;

use std::any::Any;
use std::sync::Arc;

use sylvite_common::capability::Capabilities;
use sylvite_common::function::{Registry, parse_args};
use sylvite_common::value::mark_credentials;
use sylvite_common::{Map, Value, yaml};
use sylvite_device::{Device, Fence, Kind, Library, Surroundings};

static KINDS: &[&Kind] = &[&crate::KIND];
static FUNCTIONS: Registry = Registry::new(&[sylvite_device::FUNCTIONS, crate::raw::FUNCTIONS]);

struct Proxied(Arc<Device>);

impl Capabilities for Proxied {
    fn subject(&self) -> Option<&dyn Any> {
        Some(&*self.0)
    }
}

impl Proxied {
    fn new(profile: &str, settings: &str) -> Self {
        Self::fenced(profile, settings, Fence::default()).unwrap()
    }

    fn fenced(profile: &str, settings: &str, fence: Fence) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mine.yaml"), profile).unwrap();
        let proxy = data(&format!("{{proxytype: rest, profile: {}/mine.yaml, {settings}}}", folder.path().display()));
        Self::reaching(proxy.into_map().unwrap(), fence)
    }

    fn reaching(proxy: Map, fence: Fence) -> Result<Self, String> {
        let around = Surroundings::new(Library::new(KINDS, Vec::new()), 4);
        let device = Device::new(&"box".parse().unwrap(), &mark_credentials(proxy), around.into(), fence);
        device.map(Self).map_err(|error| error.to_string())
    }

    /// What the function returns, or its error as text.
    async fn call(&self, fun: &str, words: &[&str]) -> Value {
        let words: Vec<String> = words.iter().map(|word| (*word).into()).collect();
        let reply = FUNCTIONS.try_call(self, &parse_args(fun, &words, &[])).await;
        reply.map_or_else(|error| error.to_string().into(), |reply| reply.value)
    }
}

fn data(text: &str) -> Value {
    yaml::load(text).unwrap()
}

#[track_caller]
fn has(found: impl Into<Value>, expected: &str) {
    let found = found.into().py_str();
    assert!(found.contains(expected), "expected {expected:?} in {found:?}");
}
