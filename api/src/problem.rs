//! Why a request failed, as its client is told.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use sylvite_common::map;
use sylvite_transport::local::{Denial, LocalError};

use crate::formats::Format;

/// Much of a message may be the client's own text.
const MAX_MESSAGE_CHARS: usize = 1000;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
    /// The master knows nothing of it, so its audit trail has to be told.
    pub is_own_refusal: bool,
    retry_after: Option<u64>,
    /// Another token might help, which the status does not say.
    is_unknown: bool,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl AsRef<str>) -> Self {
        let message = message.as_ref().chars().take(MAX_MESSAGE_CHARS).collect();
        Self { status, message, is_own_refusal: false, retry_after: None, is_unknown: false }
    }

    pub fn bad(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn refusal(status: StatusCode, message: impl AsRef<str>) -> Self {
        Self { is_own_refusal: true, ..Self::new(status, message) }
    }

    pub fn unauthorized(message: impl AsRef<str>) -> Self {
        Self::refusal(StatusCode::UNAUTHORIZED, message)
    }

    pub fn unexpected_reply() -> Self {
        LocalError::Garbled("an unexpected reply".into()).into()
    }

    pub fn into_response(self, format: Format) -> Response {
        let told = map! { "status" => u32::from(self.status.as_u16()), "return" => self.message };
        let mut response = format.respond(self.status, &told.into());
        response.headers_mut().extend(self.retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        if self.status == StatusCode::UNAUTHORIZED {
            // RFC 6750 allows no `Bearer` without a parameter.
            let ways = HeaderValue::from_static(match self.is_unknown {
                true => r#"Session, Bearer realm="sylvite", error="invalid_token""#,
                false => r#"Session, Bearer realm="sylvite""#,
            });
            response.headers_mut().insert(header::WWW_AUTHENTICATE, ways);
        }
        response
    }
}

impl From<LocalError> for Problem {
    fn from(error: LocalError) -> Self {
        match error {
            LocalError::NotAllowed(denial @ Denial::Slowed { seconds }) => {
                Self { retry_after: Some(seconds), ..Self::new(StatusCode::TOO_MANY_REQUESTS, denial.to_string()) }
            }
            // Salt's clients take 401, and not 403, for too few rights as well.
            LocalError::NotAllowed(denial) => Self {
                is_unknown: matches!(denial, Denial::Unknown(_)),
                ..Self::new(StatusCode::UNAUTHORIZED, denial.to_string())
            },
            LocalError::Refused(why) => Self::bad(why),
            // These name paths of this host, which are for its log alone.
            error => {
                tracing::error!("cannot use the master: {error}");
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "the master is not available")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_challenge_for_a_bearer_token_has_a_parameter() {
        let response = Problem::unauthorized("").into_response(Format::Json);
        assert!(response.headers()[header::WWW_AUTHENTICATE].to_str().unwrap().contains("Bearer realm="));
    }

    #[test]
    fn only_a_proof_that_is_not_known_is_called_invalid() {
        for (denial, is_invalid) in
            [(Denial::Unknown(Default::default()), true), (Denial::Forbidden(Default::default()), false)]
        {
            let response = Problem::from(LocalError::NotAllowed(denial)).into_response(Format::Json);
            assert_eq!(
                response.headers()[header::WWW_AUTHENTICATE].to_str().unwrap().contains("invalid_token"),
                is_invalid
            );
        }
    }
}
