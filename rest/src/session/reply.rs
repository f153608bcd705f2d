//! What the device answered.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{StatusCode, Url};
use sylvite_common::{Map, Value, map};
use sylvite_device::{DeviceError, Result};

use super::Call;
use crate::{json, pointer};

/// A larger body is parsed off the runtime, and is no part of an error.
const SMALL: usize = 64 << 10;

pub struct Reply {
    pub status: StatusCode,
    /// After redirects.
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn all_headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).into_iter().filter_map(|it| it.to_str().ok())
    }

    /// With `or_text`, a body that is not JSON and does not claim to be is given as text.
    pub async fn take_data(&mut self, or_text: bool) -> Result<Value> {
        let or_text = or_text && !self.header("content-type").is_some_and(|it| it.contains("json"));
        let (is_small, body) = (self.body.len() <= SMALL, std::mem::take(&mut self.body));
        let parse = move || {
            json::parse(&body)
                .or_else(|why| String::from_utf8(body).ok().filter(|_| or_text).map(Value::Str).ok_or(why))
        };
        let data =
            if is_small { parse() } else { tokio::task::spawn_blocking(parse).await.map_err(DeviceError::invalid)? };
        data.map_err(|why| DeviceError::invalid(format!("{}: {why}", self.url.path())))
    }

    /// Seconds, or a date. A device's clock is often wrong, so a date is measured against its own.
    pub fn retry_after(&self) -> Option<Duration> {
        let date = |text: &str| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
        let text = self.header("retry-after")?.trim();
        text.parse().ok().map(Duration::from_secs).or_else(|| {
            let now = self.header("date").and_then(date).unwrap_or_else(jiff::Timestamp::now);
            Some(date(text)?.duration_since(now).try_into().unwrap_or_default())
        })
    }

    /// `messages` are the places in the body that say why.
    pub fn refusal(&self, call: &Call, messages: &[String]) -> DeviceError {
        let small = Some(&self.body[..]).filter(|body| body.len() <= SMALL).unwrap_or_default();
        let body = json::parse(small).unwrap_or_else(|_| String::from_utf8_lossy(small).trim().into());
        let at = |place: &String| pointer::select(&body, place, &Map::new()).unwrap_or_default();
        let mut said: Vec<&str> = messages.iter().flat_map(at).filter_map(Value::as_str).take(10).collect();
        said.dedup();
        said.extend(body.as_str().filter(|text| text.len() <= 200 && !text.starts_with('<')));
        let said: String = said.iter().map(|it| format!(": {}", it.replace(char::is_control, " "))).collect();
        let why = format!("{call} gave {}{said}", self.status);
        match self.status.as_u16() {
            401 => DeviceError::broken(why),
            // Not a refusal of this request, so it must not pass for the lack of something optional.
            429 | 503 => DeviceError::invalid(why),
            status => {
                DeviceError::Refused { why, details: map! { "status" => u32::from(status), "body" => body }.into() }
            }
        }
    }
}
