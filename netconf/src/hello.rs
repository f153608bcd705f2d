//! The first message of each side.

use sylvite_device::DeviceError;

use crate::rpc::BASE;
use crate::xml::Element;

/// What the peer said that it can do.
pub(crate) struct Hello {
    /// One on each line. A router lists a thousand, and one string is the smallest way to keep them.
    capabilities: String,
}

impl Hello {
    pub fn build<'a>(names: impl IntoIterator<Item = &'a str>) -> Element {
        let capability = |name| Element::leaf("capability", format!("urn:ietf:params:netconf:{name}"));
        let capabilities = Element::new("capabilities").with(names.into_iter().map(capability));
        Element::new("hello").in_namespace(BASE).with([capabilities])
    }

    pub fn read(root: &Element) -> Result<Self, String> {
        let listed = root.child("capabilities").filter(|_| root.name == "hello");
        let listed = listed.ok_or_else(|| format!("expected a hello with capabilities, got <{}>", root.name))?;
        let hello =
            Self { capabilities: listed.children.iter().map(|it| it.text.trim()).collect::<Vec<_>>().join("\n") };
        if hello.has("base:1.0") || hello.has("base:1.1") {
            Ok(hello)
        } else {
            Err("its hello offers neither NETCONF 1.0 nor 1.1".into())
        }
    }

    pub fn capabilities(&self) -> impl Iterator<Item = &str> {
        self.capabilities.lines()
    }

    /// `name` is like `base:1.1`, `validate:1.1`, or `candidate` for any version. Junos has `xml:ns:` in each.
    pub fn has(&self, name: &str) -> bool {
        self.capabilities().filter_map(|uri| uri.strip_prefix("urn:ietf:params:")).any(|rest| {
            let rest = ["xml:ns:", "netconf:", "capability:"].iter().fold(rest, |it, part| it.trim_start_matches(part));
            rest.strip_prefix(name).is_some_and(|after| after.is_empty() || after.starts_with([':', '?']))
        })
    }

    pub fn require(&self, capability: &str, what: &str) -> Result<(), DeviceError> {
        let lacking = || DeviceError::unsupported(format!("{what}: it lacks the capability :{capability}"));
        self.has(capability).then_some(()).ok_or_else(lacking)
    }

    /// netconfd and its kin have faults that need working around.
    pub fn is_yuma(&self) -> bool {
        self.capabilities()
            .any(|uri| uri.starts_with("http://yuma123.org/") || uri.starts_with("http://netconfcentral.org/"))
    }
}
