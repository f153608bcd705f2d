//! NetBox's list of devices, whole or not at all.

use std::collections::HashSet;

use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Url, redirect};
use serde::Deserialize;
use sylvite_common::Map;
use sylvite_common::config::NetBoxConfig;
use sylvite_common::files::read_text;
use sylvite_modules::http::{builder, cause, trusting};

use super::Record;
use crate::pools::inventory::MAX_DEVICES;

const PAGE_SIZE: &str = "250";
const MAX_PAGE_BYTES: usize = 64 << 20;

pub struct Api {
    client: Client,
    first: Url,
    config: NetBoxConfig,
}

#[derive(Deserialize)]
struct Page {
    count: usize,
    next: Option<String>,
    results: Vec<Map>,
}

impl Api {
    /// It reads the token and the authorities, so it blocks, and asks NetBox nothing.
    pub fn new(config: &NetBoxConfig) -> Result<Self, String> {
        let base = config.url.trim_end_matches('/');
        let list = format!("{}/api/dcim/devices/", base.strip_suffix("/api").unwrap_or(base));
        let mut first = Url::parse(&list).map_err(|why| format!("`url` is wrong: {why}"))?;
        // Ids only grow, so a device that is renamed meanwhile stays on its page.
        first.query_pairs_mut().extend_pairs(&config.filters).extend_pairs([("limit", PAGE_SIZE), ("ordering", "id")]);
        if config.config_context.is_none() && !config.options.iter().any(|it| it.1.starts_with("config_context")) {
            first.query_pairs_mut().append_pair("exclude", "config_context");
        }
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        headers.extend(authorization(config)?.map(|value| (AUTHORIZATION, value)));
        let client = builder().default_headers(headers).redirect(redirect::Policy::none()).timeout(config.timeout);
        let client = match first.scheme() {
            "https" => trusting(client, config.ca_bundle.as_deref()).map_err(|why| why.to_string())?,
            _ => client,
        };
        Ok(Self { client: client.build().map_err(cause)?, first, config: config.clone() })
    }

    pub async fn devices(&self) -> Result<Vec<Record>, String> {
        let (mut next, mut ids, mut records, mut count) = (Some(self.first.clone()), HashSet::new(), Vec::new(), None);
        while let Some(url) = next {
            let page = self.page(&url).await?;
            if page.count > MAX_DEVICES {
                return Err(format!("it lists {} devices, and an inventory holds at most {MAX_DEVICES}", page.count));
            }
            let is_new = |device: &Map| device.get("id").and_then(|it| it.as_int()).is_some_and(|id| ids.insert(id));
            if *count.get_or_insert(page.count) != page.count || !page.results.iter().all(is_new) {
                return Err("its list changed between two pages".into());
            }
            let leads_on = !page.results.is_empty() && ids.len() < page.count;
            next = page.next.filter(|_| leads_on).map(|link| self.linked(&link)).transpose()?;
            records.extend(page.results.iter().map(|device| Record::of(device, &self.config)));
        }
        match count {
            Some(count) if count != records.len() => {
                Err(format!("it counts {count} devices but gave {}", records.len()))
            }
            _ => Ok(records),
        }
    }

    /// No error quotes the answer, which may hold passwords.
    async fn page(&self, url: &Url) -> Result<Page, String> {
        let mut response = self.client.get(url.clone()).send().await.map_err(cause)?;
        match response.status() {
            status if status.is_redirection() => return Err(format!("it answers {status}; give its own `url`")),
            status if matches!(status.as_u16(), 401 | 403) => return Err(format!("it refuses the token: {status}")),
            status if !status.is_success() => return Err(format!("it answers {status}")),
            _ => {}
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(cause)? {
            if body.len() + chunk.len() > MAX_PAGE_BYTES {
                return Err(format!("a page is over {} MiB", MAX_PAGE_BYTES >> 20));
            }
            body.extend_from_slice(&chunk);
        }
        super::blocking(move || serde_json::from_slice(&body).map_err(|_| "its answer is no list of devices".into()))
            .await
    }

    /// The token goes with every request.
    fn linked(&self, link: &str) -> Result<Url, String> {
        let url = self.first.join(link).map_err(|why| format!("its link to the next page is wrong: {why}"))?;
        if url.origin() != self.first.origin() || url.scheme() != self.first.scheme() {
            let origin = url.origin().ascii_serialization();
            return Err(format!("its next page is at {origin}, which is not the origin of `url`"));
        }
        Ok(url)
    }
}

fn authorization(config: &NetBoxConfig) -> Result<Option<HeaderValue>, String> {
    let token = match (&config.token, &config.token_file) {
        (Some(token), _) => token.exposed().py_str(),
        (_, Some(file)) => read_text(file).map_err(|why| format!("cannot read {}: {why}", file.display()))?,
        (None, None) => return Ok(None),
    };
    let token = token.trim();
    // The second version of tokens has this prefix, and a scheme of its own.
    let scheme = if token.starts_with("nbt_") { "Bearer" } else { "Token" };
    let value = HeaderValue::try_from(format!("{scheme} {token}")).ok().filter(|_| !token.is_empty());
    let mut value = value.ok_or("the token must be one line of text")?;
    value.set_sensitive(true);
    Ok(Some(value))
}
