//! Reads across pages and links, within one limit for them all.

use std::collections::HashMap;

use reqwest::{Method, Url};
use sylvite_common::{Map, Value};
use sylvite_device::{DeviceError, MAX_REPLY, Result};

use super::{Call, Reply, Session};
use crate::profile::{Paging, Request};
use crate::{address, json, pointer};

const MAX_REQUESTS: usize = 5000;

pub struct Walk<'s> {
    session: &'s mut Session,
    requests: usize,
    bytes: usize,
    /// What links were taken from, since several points begin the same way.
    passed: HashMap<Url, (Url, Value)>,
}

impl<'s> Walk<'s> {
    pub fn new(session: &'s mut Session) -> Self {
        Self { session, requests: 0, bytes: 0, passed: HashMap::new() }
    }

    /// A list of documents if a link has a `*`, and otherwise one.
    pub async fn request(&mut self, request: &Request, args: &Map) -> Result<Value> {
        let (args, (method, path)) = (self.session.placeholders(args), request.target()?);
        let paging = request.paging.clone().or_else(|| self.session.api.options.paging.clone());
        let (mut urls, mut is_plural) = (vec![self.session.url(path, &args)?], false);
        for step in &request.follow {
            let mut next = Vec::new();
            for url in urls {
                let links = self.links(&url, step, &args, paging.as_ref()).await?;
                if links.is_empty() && !is_plural && !pointer::is_plural(step) {
                    return Err(DeviceError::unsupported(format!("do that: {} has no link at {step}", url.path())));
                }
                next.extend(links);
                self.spend(next.len(), 0)?;
            }
            (urls, is_plural) = (next, is_plural || pointer::is_plural(step));
        }
        let body = request.body.as_ref().map(|body| json::write(&json::fill_body(body, &args)?)).transpose()?;
        let mut documents = Vec::new();
        for url in urls {
            documents.push(match method {
                Method::GET => self.pages(url, paging.as_ref(), false).await?.1,
                _ => self.one(Call { body: body.clone(), ..Call::new(method.clone(), url) }, true).await?.1,
            });
        }
        Ok(if is_plural { documents.into() } else { documents.pop().into() })
    }

    /// A last step of `~NAME` takes the link that ends in that name, or with no name the only one.
    async fn links(&mut self, url: &Url, step: &str, args: &Map, paging: Option<&Paging>) -> Result<Vec<Url>> {
        if !self.passed.contains_key(url) {
            let (reply, document) = self.pages(url.clone(), paging, false).await?;
            self.passed.insert(url.clone(), (reply.url, document));
        }
        let ((from, document), key) = (&self.passed[url], self.session.api.options.link.as_deref());
        let (place, name) =
            step.split_once("/~").map_or((step.to_owned(), None), |(list, it)| (format!("{list}/*"), Some(it)));
        let found = pointer::select(document, &place, args)?;
        let links = found.into_iter().filter_map(|it| it.as_str().or_else(|| it.get(key?)?.as_str()));
        let links = links.take(MAX_REQUESTS + 1).map(|link| address::linked(from, link)).collect::<Result<_>>()?;
        match name {
            Some(name) => choose(links, name, args, from),
            None => Ok(links),
        }
    }

    /// The first reply, with the items of every page in its document.
    pub async fn pages(&mut self, url: Url, paging: Option<&Paging>, or_text: bool) -> Result<(Reply, Value)> {
        let (first, mut whole) = self.one(Call::new(Method::GET, url), or_text).await?;
        let (mut next, items) = (next_page(&first, &whole, paging)?, paging.map_or("", |it| &it.items));
        let (path, most, mut count) = (first.url.path(), self.session.api.max_pages, 1);
        while let Some(url) = next {
            count += 1;
            if count > most {
                return Err(DeviceError::invalid(format!("{path} has more than {most} pages, which is `max_pages`")));
            }
            let (reply, mut page) = self.one(Call::new(Method::GET, url), false).await?;
            next = next_page(&reply, &page, paging)?;
            let lists = pointer::list_mut(&mut whole, items).zip(pointer::list_mut(&mut page, items));
            let unlisted = || DeviceError::invalid(format!("{path} has pages, but no list where `paging.items` says"));
            lists.map(|(all, more)| all.append(more)).ok_or_else(unlisted)?;
        }
        if let (Value::Map(map), Some(key)) = (&mut whole, paging.and_then(|it| it.next.as_deref())) {
            map.shift_remove(key);
        }
        Ok((first, whole))
    }

    pub async fn one(&mut self, call: Call, or_text: bool) -> Result<(Reply, Value)> {
        self.requests += 1;
        let mut reply = self.session.call(&call).await?;
        self.spend(0, reply.body.len())?;
        let document = reply.take_data(or_text).await?;
        Ok((reply, document))
    }

    fn spend(&mut self, planned: usize, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        check_cost(self.requests + planned, self.bytes)
    }
}

fn next_page(reply: &Reply, page: &Value, paging: Option<&Paging>) -> Result<Option<Url>> {
    let named = paging.and_then(|it| it.next.as_deref()).map(|it| pointer::value(page, it, &Map::new())).transpose()?;
    let link = named.as_ref().and_then(Value::as_str).filter(|it| !it.is_empty());
    link.or_else(|| reply.all_headers("link").find_map(address::next_in))
        .map(|it| address::linked(&reply.url, it))
        .transpose()
}

/// It never guesses, since the guess could be the machine that is reset.
fn choose(mut links: Vec<Url>, template: &str, args: &Map, from: &Url) -> Result<Vec<Url>> {
    let name_of = |url: &Url| url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned();
    let name = sylvite_device::fill(template, args, |it| Ok(it.to_owned()))?;
    let all = links.iter().take(20).map(name_of).collect::<Vec<_>>().join(", ");
    links.retain(|url| name.is_empty() || name_of(url) == name);
    if links.len() == 1 || all.is_empty() {
        return Ok(links);
    }
    let option = template.trim_matches(['{', '}']);
    Err(DeviceError::invalid(format!("{} has the members {all}; set the proxy option `{option}` to one", from.path())))
}

fn check_cost(requests: usize, bytes: usize) -> Result<()> {
    if requests > MAX_REQUESTS || bytes > MAX_REPLY {
        let why = format!("its pages and links come to more than {MAX_REQUESTS} requests or {} MiB", MAX_REPLY >> 20);
        return Err(DeviceError::invalid(why));
    }
    Ok(())
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn pages_and_links() {
        at_limit(5000, "more than 5000 requests", |n| check_cost(n, 0));
        at_limit(64 << 20, "or 64 MiB", |n| check_cost(1, n));
    }
}
