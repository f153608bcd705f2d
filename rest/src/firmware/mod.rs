//! Firmware over HTTP: an upload that a profile describes, or Redfish's update service.

mod body;
mod redfish;

use std::sync::atomic::Ordering;

use body::{Part, Upload};
use indexmap::IndexMap;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Url};
use serde::Deserialize;
use sylvite_common::Map;
use sylvite_device::{Connection, DeviceError, Profile, Result, fill};
use sylvite_firmware::{Delivery, Image};

use crate::profile::{Options, Request, check_path, headers, section, within};
use crate::session::walk::Walk;
use crate::session::{Call, Reply, Session};

/// A profile's `firmware`, with a call's arguments over it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uploader {
    method: Way,
    path: Option<String>,
    field: Option<String>,
    #[serde(default)]
    fields: IndexMap<String, String>,
    #[serde(default)]
    headers: IndexMap<String, String>,
    media_type: Option<String>,
    #[serde(default)]
    parameters: Map,
    image_url: Option<String>,
    #[serde(default)]
    before: Vec<Request>,
    #[serde(default)]
    after: Vec<Request>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Way {
    Put,
    Post,
    Multipart,
    Redfish,
    RedfishPush,
}

/// The reply, or why none came though the whole image had left.
type Uploaded = Result<Reply, String>;

impl Uploader {
    pub fn read(profile: &Profile, how: Map) -> Result<Self> {
        let uploader: Self = section("firmware", &how.into())?;
        let mut names = section::<Options>("options", &profile.options)?.placeholders("");
        names.extend(Image::stand_ins());
        within("firmware", uploader.check_with(&names)).map(|()| uploader)
    }

    pub(crate) fn check(profile: &Profile) -> Result<()> {
        profile.firmware_method().map_or(Ok(()), |how| Self::read(profile, how).map(drop))
    }

    fn check_with(&self, names: &Map) -> Result<()> {
        self.before.iter().chain(&self.after).try_for_each(|request| request.check(names))?;
        self.path.iter().try_for_each(|path| check_path(path, names))?;
        headers(&self.headers, names).and(self.parts(names))?;
        let is_redfish = matches!(self.method, Way::Redfish | Way::RedfishPush);
        let has_fields = self.field.is_some() || !self.fields.is_empty();
        let is_for_service = self.image_url.is_some() || !self.parameters.is_empty();
        Err(DeviceError::invalid(match self.method {
            _ if is_redfish && self.path.is_some() => "Redfish names its own `path`",
            _ if !is_redfish && self.path.is_none() => "it needs a `path`",
            _ if HeaderValue::from_str(self.media_type()).is_err() => "`media_type` holds what a header cannot",
            way if has_fields && way != Way::Multipart => "`field` and `fields` are for the method multipart",
            way if is_for_service && way != Way::Redfish => "`image_url` and `parameters` are for the method redfish",
            _ => return Ok(()),
        }))
    }

    pub async fn send(&self, connection: &mut dyn Connection, image: &Image) -> Result<Delivery> {
        let session: &mut Session = connection.as_own("HTTP")?;
        let args = session.placeholders(&image.placeholders());
        if let Some(url) = &self.image_url {
            redfish::compare(session, url, image).await?;
        }
        for request in &self.before {
            Walk::new(session).request(request, &args).await?;
        }
        let delivery = match &self.path {
            None => redfish::update(self, session, image, &args).await?,
            Some(path) => {
                let (url, body) = (session.url(path, &args)?, self.body(session, image));
                let (method, body) = match self.method {
                    Way::Put => (Method::PUT, body),
                    Way::Post => (Method::POST, body),
                    _ => (Method::POST, body.in_form(&self.parts(&args)?, self.field.as_deref().unwrap_or("file"))),
                };
                self.upload(session, method, url, body, &args)
                    .await?
                    .map_or_else(Delivery::Unanswered, |_| Delivery::Taken)
            }
        };
        // To restart a device that may still be writing could ruin it.
        for (at, request) in self.after.iter().enumerate().filter(|_| matches!(delivery, Delivery::Taken)) {
            match Walk::new(session).request(request, &args).await {
                Err(DeviceError::Broken(why)) if at + 1 == self.after.len() => return Ok(Delivery::Unanswered(why)),
                done => done?,
            };
        }
        Ok(delivery)
    }

    async fn upload(
        &self,
        session: &mut Session,
        method: Method,
        url: Url,
        body: Upload,
        args: &Map,
    ) -> Result<Uploaded> {
        let (mut call, is_over) = (Call::new(method, url), body.is_over.clone());
        call.headers = headers(&self.headers, args)?;
        call.headers.insert(CONTENT_TYPE, HeaderValue::from_str(&body.media_type).map_err(DeviceError::invalid)?);
        match session.stream(&call, reqwest::Body::wrap(body)).await {
            Ok(reply) => session.accept(&call, reply).map(Ok),
            Err(why) if is_over.load(Ordering::Relaxed) => Ok(Err(why.to_string())),
            Err(why) => Err(why),
        }
    }

    fn body(&self, session: &Session, image: &Image) -> Upload {
        Upload::bare(image, &session.api.context.fence, self.media_type())
    }

    fn media_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or("application/octet-stream")
    }

    fn parts(&self, args: &Map) -> Result<Vec<Part>> {
        let part = |(name, text): (&String, &String)| {
            Ok(Part { name: name.clone(), is_json: false, text: fill(text, args, |it| Ok(it.to_owned()))? })
        };
        self.fields.iter().map(part).collect()
    }
}
