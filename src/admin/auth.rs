//! The bearer token. It is read from no cookie and no URL, so another origin's page cannot make a
//! browser send it.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::ApiError;

/// A digest, so that a comparison does not reveal even the token's length.
#[derive(Clone, Copy)]
pub(super) struct Token([u8; 32]);

impl Token {
    pub(super) fn new(token: &str) -> Self {
        Self(Sha256::digest(token.trim()).into())
    }

    fn admits(&self, authorization: &[u8]) -> bool {
        let Some((scheme, offered)) = authorization.split_at_checked("Bearer ".len()) else { return false };
        let offered = offered.trim_ascii();
        scheme.eq_ignore_ascii_case(b"Bearer ")
            && !offered.is_empty()
            && bool::from(Sha256::digest(offered)[..].ct_eq(&self.0))
    }
}

pub(super) async fn require_token(State(token): State<Token>, request: Request, next: Next) -> Response {
    let cause = match request.headers().get(AUTHORIZATION) {
        Some(offered) if token.admits(offered.as_bytes()) => return next.run(request).await,
        Some(_) => "the admin token is wrong",
        None => "send the admin token as `Authorization: Bearer TOKEN`",
    };
    ([(WWW_AUTHENTICATE, "Bearer")], ApiError::new(StatusCode::UNAUTHORIZED, cause)).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_token_as_a_bearer_is_admitted() {
        let token = Token::new("s3cret\n");
        assert!(token.admits(b"Bearer s3cret") && token.admits(b"bearer  s3cret"));
        for wrong in ["", "Bearer", "Bearer ", "Bearer s3cre", "Bearer s3cret2", "Basic  s3cret", "s3cret"] {
            assert!(!token.admits(wrong.as_bytes()), "{wrong}");
        }
    }

    #[test]
    fn an_empty_token_admits_nobody() {
        assert!(!Token::new("").admits(b"Bearer "));
    }
}
