//! JSON lines, posted to a URL.

use std::path::PathBuf;

use reqwest::{Client, StatusCode};
use sylvite_common::Value;
use sylvite_modules::http;

use super::Line;

pub(crate) struct Endpoint {
    pub url: String,
    pub headers: Vec<(String, Value)>,
    pub ca_bundle: Option<PathBuf>,
    pub client: Option<Client>,
}

impl Endpoint {
    /// What the receiver finds too large goes in halves, and in the end without its data.
    pub async fn post(&mut self, batch: &[impl Line]) -> Result<(), String> {
        let mut parts = vec![batch];
        while let Some(part) = parts.pop() {
            let status = match (self.request(super::lines(part)).await?, part) {
                (StatusCode::PAYLOAD_TOO_LARGE, [one]) => self.request(one.text(0) + "\n").await?,
                (StatusCode::PAYLOAD_TOO_LARGE, _) => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                    continue;
                }
                (status, _) => status,
            };
            if !status.is_success() {
                return Err(format!("it answers {status}"));
            }
        }
        Ok(())
    }

    /// A redirect would turn it into a GET, whose success says nothing.
    async fn request(&mut self, body: String) -> Result<StatusCode, String> {
        let client = match &self.client {
            Some(client) => client,
            None => {
                let builder =
                    http::trusting(http::builder(), self.ca_bundle.as_deref()).map_err(|why| why.to_string())?;
                self.client.insert(builder.redirect(reqwest::redirect::Policy::none()).build().map_err(http::cause)?)
            }
        };
        let mut request = client.post(&self.url).header("Content-Type", "application/x-ndjson");
        for (name, value) in &self.headers {
            request = request.header(name, value.exposed().py_str());
        }
        Ok(request.body(body).send().await.map_err(http::cause)?.status())
    }
}
