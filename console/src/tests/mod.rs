//! The drivers against scripted devices, on pseudo-terminals and TCP.

mod config;
mod console;
mod limits;
mod line;
mod peer;
mod profiles;
mod trial;

use std::any::Any;
use std::sync::Arc;

use sylvite_common::capability::Capabilities;
use sylvite_common::function::{Registry, parse_args};
use sylvite_common::job::Call;
use sylvite_common::{Value, yaml};
use sylvite_device::{Device, Fence, Kind, Library, Surroundings};
use tempfile::TempDir;

static KINDS: &[&Kind] = &[&crate::CONSOLE, &crate::LINE];
static FUNCTIONS: Registry = Registry::new(&[sylvite_device::FUNCTIONS, crate::raw::FUNCTIONS]);

struct Proxied {
    device: Arc<Device>,
    folder: TempDir,
}

impl Capabilities for Proxied {
    fn subject(&self) -> Option<&dyn Any> {
        Some(&*self.device)
    }
}

impl Proxied {
    fn new(profile: &str, settings: &str) -> Self {
        Self::fenced(profile, settings, Fence::default()).unwrap()
    }

    fn fenced(profile: &str, settings: &str, fence: Fence) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("mine.yaml"), profile).unwrap();
        let around = Surroundings::new(Library::new(KINDS, vec![folder.path().into()]), 1);
        let around = Surroundings { folder: Some(folder.path().into()), ..around };
        let mut proxy = data(&format!("{{proxytype: serial, profile: mine, {settings}}}")).as_map().unwrap().clone();
        let passwords = proxy.iter_mut().filter(|(name, _)| name.py_str().ends_with("password"));
        passwords.for_each(|(_, value)| *value = Value::secret(value.clone()));
        let device = Device::new(&"box".parse().unwrap(), &proxy, around.into(), fence);
        Ok(Self { device: device.map_err(|error| error.to_string())?, folder })
    }

    /// What the function returns, or its error as text.
    async fn call(&self, fun: &str, words: &[&str]) -> Value {
        self.make(&call(fun, words)).await
    }

    async fn make(&self, call: &Call) -> Value {
        let reply = FUNCTIONS.try_call(self, call).await;
        reply.map_or_else(|error| error.to_string().into(), |reply| reply.value)
    }

    /// The output of a command, or why there is none.
    async fn cli(&self, command: &str) -> String {
        let returned = self.call("net.cli", &[command]).await;
        returned.get("out").and_then(|out| out.get(command)).or(returned.get("comment")).unwrap().py_str()
    }

    async fn load(&self, text: &str, options: &[&str]) -> Value {
        let mut call = call("net.load_config", options);
        call.kwargs.insert("text".into(), text.into());
        self.make(&call).await
    }
}

fn call(fun: &str, words: &[&str]) -> Call {
    parse_args(fun, &words.iter().map(|word| (*word).into()).collect::<Vec<_>>(), &[])
}

fn data(text: &str) -> Value {
    yaml::load(text).unwrap()
}

#[track_caller]
fn has(found: impl Into<Value>, expected: &str) {
    let found = found.into().py_str();
    assert!(found.contains(expected), "expected {expected:?} in {found:?}");
}
