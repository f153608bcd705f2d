//! Credentials, and the sessions that some devices give for them.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use reqwest::Method;
use reqwest::header::HeaderMap;
use sylvite_common::value::MASK;
use sylvite_common::{Map, map};
use sylvite_device::{DeviceError, Password, Result};

use super::{Call, Reply, Session};
use crate::driver::{Account, Api, Auth};
use crate::profile::{Login, headers};
use crate::{address, json, pointer};

const LOGOUT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Credentials {
    pub headers: HeaderMap,
    pub is_session: bool,
    /// The form in which they travel, which a device may quote back.
    shown: Option<Password>,
    logout: Option<Call>,
}

impl Credentials {
    /// Those that need no login.
    pub fn standing(api: &Api) -> Result<Self> {
        match &api.auth {
            Auth::None | Auth::Session { .. } => Ok(Self::default()),
            Auth::Basic(account) => Self::basic(account),
            Auth::Token(token) => Self::token(api, token.expose()),
        }
    }

    fn basic(account: &Account) -> Result<Self> {
        let encoded = STANDARD.encode(format!("{}:{}", account.username, account.password.expose()));
        Self::shown_by(&authorization("Basic"), &encoded)
    }

    fn token(api: &Api, token: &str) -> Result<Self> {
        Self::shown_by(api.options.token_headers.as_ref().unwrap_or(&authorization("Bearer")), token)
    }

    fn shown_by(written: &IndexMap<String, String>, token: &str) -> Result<Self> {
        let headers = headers(written, &map! { "token" => token })?;
        Ok(Self { headers, shown: Some(Password::new(token)), ..Self::default() })
    }

    pub fn scrub(&self, error: DeviceError) -> DeviceError {
        match &self.shown {
            Some(shown) => error.map_text(&|text| text.replace(shown.expose(), MASK)),
            None => error,
        }
    }
}

fn authorization(scheme: &str) -> IndexMap<String, String> {
    [("authorization".to_owned(), format!("{scheme} {{token}}"))].into()
}

impl Session {
    pub(super) async fn log_in(&mut self) -> Result<()> {
        let api = self.api.clone();
        let (Auth::Session { account, or_basic }, Some(login)) = (&api.auth, &api.options.login) else { return Ok(()) };
        self.credentials = if login.basic { Credentials::basic(account)? } else { Credentials::default() };
        let mut args = self.placeholders(&map! { "username" => &account.username });
        let mut call = Call::new(Method::POST, self.url(&login.post, &args)?);
        args.extend(map! { "password" => account.password.expose() });
        call.body = login.body.as_ref().map(|body| json::write(&json::fill_body(body, &args)?)).transpose()?;
        let reply = self.send(&call).await?;
        // A device with no sessions may want credentials before it says so.
        if *or_basic && matches!(reply.status.as_u16(), 401 | 403..=405 | 501) {
            self.credentials = Credentials::basic(account)?;
            return Ok(());
        }
        // A device may quote the body back, where the password is escaped as JSON.
        let escaped = json::write(&account.password.expose().into())?;
        let mut reply = self.accept(&call, reply).map_err(|why| why.map_text(&|text| text.replace(&escaped, MASK)))?;
        let token = token_in(&mut reply, login).await?.filter(|token| !token.is_empty());
        let token =
            token.ok_or_else(|| DeviceError::broken(format!("{call} gave no token where the profile expects it")))?;
        args.extend(map! { "token" => &token });
        let logout = self.logout(login, &reply, &args)?;
        self.credentials = Credentials { is_session: true, logout, ..Credentials::token(&api, &token)? };
        Ok(())
    }

    fn logout(&self, login: &Login, reply: &Reply, args: &Map) -> Result<Option<Call>> {
        let Some(request) = &login.logout else {
            let location = reply.header("location").filter(|_| login.delete_location);
            return Ok(location
                .and_then(|it| address::linked(&reply.url, it).ok())
                .map(|it| Call::new(Method::DELETE, it)));
        };
        let (method, path) = request.target()?;
        let body = request.body.as_ref().map(|body| json::write(&json::fill_body(body, args)?)).transpose()?;
        Ok(Some(Call { body, ..Call::new(method, self.url(path, args)?) }))
    }
}

async fn token_in(reply: &mut Reply, login: &Login) -> Result<Option<String>> {
    if let Some(place) = &login.token_value {
        return Ok(pointer::value(&reply.take_data(true).await?, place, &Map::new())?.as_str().map(str::to_owned));
    }
    let cookie = |name: &str| {
        let mut pairs = reply.all_headers("set-cookie").filter_map(|it| it.split(';').next()?.split_once('='));
        pairs.find(|(it, _)| it.trim() == name).map(|(_, value)| value.trim())
    };
    let header = login.token_header.as_deref().and_then(|name| reply.header(name));
    Ok(header.or_else(|| cookie(login.token_cookie.as_deref()?)).map(str::to_owned))
}

/// A controller has room for only a few sessions. Ending our own changes nothing else, so it needs no lease.
impl Drop for Session {
    fn drop(&mut self) {
        if let (Some(call), Ok(runtime)) = (&self.credentials.logout, tokio::runtime::Handle::try_current()) {
            let request = self.request(call, &call.url).timeout(LOGOUT_TIMEOUT);
            runtime.spawn(async move { _ = request.send().await });
        }
    }
}
