//! `netconf.*`: the protocol's operations, as they are.

use sylvite_common::function::Function;
use sylvite_common::{Map, Value, functions, map};
use sylvite_device::{Device, DeviceError, Result};
use sylvite_macros::function;

use crate::connection::Netconf;
use crate::rpc::{CANDIDATE, RUNNING, STARTUP};
use crate::xml::{self, Element};
use crate::{rpc as build, sized};

pub(crate) const ALL: &[Function] = functions![
    get,
    get_config,
    edit_config,
    lock,
    unlock,
    validate,
    commit,
    cancel_commit,
    discard_changes,
    raw,
    capabilities
];

/// Returns the device's config and state, or the part that a filter selects.
#[function("netconf.get", example = "salt sw1 netconf.get xpath=/interfaces", read_only)]
async fn get(
    device: &Device,
    /// A subtree filter, as XML.
    filter: Option<String>,
    xpath: Option<String>,
    /// For `xpath`: the namespace of each prefix.
    namespaces: Option<Map>,
    /// `data` or `xml`.
    #[default("data")]
    format: String,
) -> Map {
    run(device, &format, move |it| Ok(Element::new("get").with(selection(it, filter, xpath, namespaces)?))).await
}

/// Returns one of the device's configs, or the part that a filter selects.
#[function(
    "netconf.get_config",
    example = "salt sw1 netconf.get_config running filter='<system/>' format=xml",
    read_only
)]
async fn get_config(
    device: &Device,
    #[default("running")] source: String,
    /// A subtree filter, as XML.
    filter: Option<String>,
    xpath: Option<String>,
    /// For `xpath`: the namespace of each prefix.
    namespaces: Option<Map>,
    /// `data` or `xml`.
    #[default("data")]
    format: String,
) -> Map {
    let operation =
        move |it: &Netconf| Ok(build::get_config(store(it, Some(source))?, selection(it, filter, xpath, namespaces)?));
    run(device, &format, operation).await
}

/// Edits the candidate, which stays locked until it is committed or discarded; or the running config, at once.
#[function("netconf.edit_config", example = "salt sw1 netconf.edit_config \"$(cat change.xml)\"")]
async fn edit_config(
    device: &Device,
    config: String,
    /// By default the candidate, if the device has one.
    target: Option<String>,
    /// `merge`, `replace` or `none`.
    default_operation: Option<String>,
    /// `test-then-set`, `set` or `test-only`.
    test_option: Option<String>,
    /// `stop-on-error`, `continue-on-error` or `rollback-on-error`.
    error_option: Option<String>,
) -> Map {
    let config = sized(config.len(), move || build::argument("the config", &config, &["config", "data"])).await;
    let operation = move |it: &Netconf| {
        let target = store(it, target)?;
        let errors = ["stop-on-error", "continue-on-error", "rollback-on-error"];
        let options = [
            ("default-operation", choice("default_operation", default_operation, &["merge", "replace", "none"])?),
            ("test-option", choice("test_option", test_option, &["test-then-set", "set", "test-only"])?),
            ("error-option", choice("error_option", error_option, &errors)?.or(it.on_error(target))),
        ];
        // A device that ignored `test-only` would make the change.
        if options[1].1 == Some("test-only") {
            it.require("validate:1.1", "try an edit without making it")?;
        }
        Ok(build::edit_config(target, &options, config?))
    };
    run(device, "data", operation).await
}

/// Locks a config until `netconf.unlock`, a failed change, or `candidate_timeout`.
#[function("netconf.lock", example = "salt sw1 netconf.lock candidate")]
async fn lock(device: &Device, target: Option<String>) -> Map {
    run(device, "data", move |it| Ok(build::on_target("lock", store(it, target)?))).await
}

/// Unlocks a config. Edits that were not committed are discarded.
#[function("netconf.unlock", example = "salt sw1 netconf.unlock candidate")]
async fn unlock(device: &Device, target: Option<String>) -> Map {
    run(device, "data", move |it| Ok(build::on_target("unlock", store(it, target)?))).await
}

/// Has the device check one of its configs, or a whole config given as XML.
#[function("netconf.validate", example = "salt sw1 netconf.validate candidate")]
async fn validate(device: &Device, source: Option<String>, config: Option<String>) -> Map {
    let operation = move |it: &Netconf| {
        it.require("validate", "validate a config")?;
        let source = match (source, config) {
            (Some(_), Some(_)) => return Err(DeviceError::invalid("give `source` or `config`, not both")),
            (None, Some(text)) => build::inline_source(build::argument("the config", &text, &["config", "data"])?),
            (source, None) => build::store("source", store(it, source)?),
        };
        Ok(Element::new("validate").with([source]))
    };
    run(device, "data", operation).await
}

/// Commits this proxy's edits, or confirms a commit that waits.
#[function("netconf.commit", example = "salt sw1 netconf.commit confirmed=True timeout=120 persist=change42")]
async fn commit(
    device: &Device,
    /// The device undoes the commit unless another follows in time.
    #[default(false)]
    confirmed: bool,
    /// That time, in seconds. The device's default is 600.
    timeout: Option<u32>,
    /// A token that lets the confirmation come from another session.
    persist: Option<String>,
    /// The token of the commit to confirm.
    persist_id: Option<String>,
) -> Map {
    let operation = move |it: &Netconf| {
        it.require(CANDIDATE, "commit, since each edit takes effect at once")?;
        if confirmed {
            it.require("confirmed-commit", "make a confirmed commit")?;
        } else if timeout.is_some() || persist.is_some() {
            return Err(DeviceError::invalid("`timeout` and `persist` need confirmed=True"));
        }
        if persist.is_some() || persist_id.is_some() {
            it.require("confirmed-commit:1.1", "keep a confirmed commit beyond its session")?;
        }
        let leaves =
            [("confirm-timeout", timeout.map(|it| it.to_string())), ("persist", persist), ("persist-id", persist_id)];
        let leaves = leaves.into_iter().filter_map(|(name, text)| Some(Element::leaf(name, text?)));
        Ok(Element::new("commit").with(confirmed.then(|| Element::new("confirmed"))).with(leaves))
    };
    run(device, "data", operation).await
}

/// Undoes a confirmed commit that still waits for its confirmation.
#[function("netconf.cancel_commit", example = "salt sw1 netconf.cancel_commit persist_id=change42")]
async fn cancel_commit(device: &Device, persist_id: Option<String>) -> Map {
    let operation = move |it: &Netconf| {
        it.require("confirmed-commit:1.1", "cancel a commit")?;
        Ok(Element::new("cancel-commit").with(persist_id.map(|id| Element::leaf("persist-id", id))))
    };
    run(device, "data", operation).await
}

/// Discards this proxy's edits of the candidate. Anyone else's stay.
#[function("netconf.discard_changes", example = "salt sw1 netconf.discard_changes")]
async fn discard_changes(device: &Device) -> Map {
    run(device, "data", |it| it.require(CANDIDATE, "discard changes").map(|()| Element::new("discard-changes"))).await
}

/// Sends any operation, given as XML, and returns the reply.
#[function("netconf.rpc", example = "salt sw1 netconf.rpc '<get-software-information/>'")]
async fn raw(
    device: &Device,
    rpc: String,
    /// `data` or `xml`.
    #[default("data")]
    format: String,
) -> Map {
    let operation = sized(rpc.len(), move || build::operation(&rpc)).await;
    run(device, &format, |_| operation).await
}

/// Returns the capabilities that the device announced.
#[function("netconf.capabilities", example = "salt sw1 netconf.capabilities", read_only)]
async fn capabilities(device: &Device) -> Map {
    let listed = device.call(|connection| {
        Box::pin(async {
            Ok(connection.as_own::<Netconf>("NETCONF")?.session.hello.capabilities().map(Value::from).collect())
        })
    });
    envelope(listed.await.map(|all| (all, Vec::new())))
}

async fn run(device: &Device, format: &str, make: impl FnOnce(&Netconf) -> Result<Element> + Send + 'static) -> Map {
    let ran = async {
        let as_xml = choice("format", Some(format.into()), &["data", "xml"])? == Some("xml");
        let called = device.call(|connection| {
            let unclaimed = device.check_unclaimed();
            Box::pin(async {
                let netconf = connection.as_own::<Netconf>("NETCONF")?;
                let operation = make(netconf)?;
                if !build::only_reads(&operation) {
                    unclaimed?;
                }
                netconf.guarded(operation).await
            })
        });
        let reply = called.await?;
        let warnings = reply.problems().into_iter().map(|it| device.marked(it)).collect();
        let out = sized(reply.text.len(), move || Ok(output(reply.into_body(), as_xml))).await?;
        // A config can hold the very password that the proxy logs in with.
        Ok((device.marked(out), warnings))
    };
    envelope(ran.await)
}

fn output(body: Element, as_xml: bool) -> Value {
    match body.children.as_slice() {
        [] if body.name != "data" => Value::Null,
        [only] if body.name != "data" && only.name == "ok" => Value::Null,
        all if as_xml => xml::pretty(all).into(),
        _ => body.children_as_data().into(),
    }
}

/// A false `result` fails the job.
fn envelope(result: Result<(Value, Vec<Value>)>) -> Map {
    let (comment, out, problems) = match &result {
        Ok(_) => result.map(|(out, warnings)| (None, out, warnings)).unwrap_or_default(),
        Err(DeviceError::Refused { why, details: Value::List(all) }) => (Some(why.clone()), Value::Null, all.clone()),
        Err(error) => (Some(error.to_string()), Value::Null, Vec::new()),
    };
    let (warnings, errors): (Vec<_>, Vec<_>) =
        problems.into_iter().partition(|it| it.get("severity").and_then(Value::as_str) == Some("warning"));
    let mut returned = map! { "result" => comment.is_none(), "comment" => comment.unwrap_or_default(), "out" => out };
    let listed = [("errors", errors), ("warnings", warnings)].into_iter().filter(|(_, all)| !all.is_empty());
    returned.extend(listed.map(|(name, all)| (name.into(), all.into())));
    returned
}

fn selection(
    netconf: &Netconf,
    subtree: Option<String>,
    xpath: Option<String>,
    namespaces: Option<Map>,
) -> Result<Option<Element>> {
    xpath.iter().try_for_each(|_| netconf.require("xpath", "filter by XPath"))?;
    filter_of(subtree, xpath, namespaces)
}

pub(crate) fn filter_of(
    subtree: Option<String>,
    xpath: Option<String>,
    namespaces: Option<Map>,
) -> Result<Option<Element>> {
    match (subtree, xpath, namespaces) {
        (Some(_), Some(_), _) => Err(DeviceError::invalid("give `filter` or `xpath`, not both")),
        (_, None, Some(_)) => Err(DeviceError::invalid("`namespaces` goes with `xpath`")),
        (None, None, None) => Ok(None),
        (Some(text), None, None) => match xml::parse(&text) {
            Ok(whole) if whole.name == "filter" && matches!(&*whole.namespace, "" | build::BASE) => Ok(Some(whole)),
            _ => Ok(Some(build::subtree(build::argument("the filter", &text, &[])?))),
        },
        (None, Some(xpath), namespaces) => {
            let mut filter = Element::new("filter").with_attribute("type", "xpath").with_attribute("select", xpath);
            for (prefix, namespace) in namespaces.unwrap_or_default() {
                let prefix = prefix.py_str();
                if prefix.is_empty() || !prefix.chars().all(xml::is_in_name) {
                    return Err(DeviceError::invalid(format!("in `namespaces`, {prefix:?} is not a prefix")));
                }
                filter = filter.with_attribute(&format!("xmlns:{prefix}"), namespace.py_str());
            }
            Ok(Some(filter))
        }
    }
}

/// By default, the store that edits go to.
fn store(netconf: &Netconf, name: Option<String>) -> Result<&'static str> {
    match choice("the config's name", name, &[RUNNING, CANDIDATE, STARTUP])? {
        None => netconf.writable_store(),
        Some(RUNNING) => Ok(RUNNING),
        Some(name) => netconf.require(name, &format!("use a {name} config")).map(|()| name),
    }
}

fn choice(what: &str, given: Option<String>, allowed: &[&'static str]) -> Result<Option<&'static str>> {
    let find = |given: String| {
        let wrong = || DeviceError::invalid(format!("{what} is one of {}, not {given:?}", allowed.join(", ")));
        allowed.iter().copied().find(|it| *it == given).ok_or_else(wrong)
    };
    given.map(find).transpose()
}
