//! Where an API token comes from. Some expire within the hour, so only a fixed one is kept for good.

use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use super::{Program, Result, SenderApiError};

const KEPT_FOR: Duration = Duration::from_secs(300);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST: u64 = 16 << 10;

#[derive(Clone, Debug)]
pub(crate) enum Token {
    Fixed(SecretString),
    File(PathBuf),
    /// It inherits the whole environment, since it may need the app's secret to get a token.
    Command(Program),
}

#[derive(Debug, Default)]
pub(super) struct TokenCache(Mutex<Option<(Instant, SecretString)>>);

impl TokenCache {
    /// The current token. It is read again if it is the one that the API has just `refused`.
    pub(super) async fn get(&self, token: &Token, refused: Option<&SecretString>) -> Result<SecretString> {
        // Held while loading: a refresh token that rotates must not be spent twice.
        let mut cached = self.0.lock().await;
        if let Some((loaded, current)) = &*cached
            && loaded.elapsed() < KEPT_FOR
            && refused.is_none_or(|refused| refused.expose_secret() != current.expose_secret())
        {
            return Ok(current.clone());
        }
        let fresh = load(token).await.map_err(SenderApiError::Token)?;
        *cached = Some((Instant::now(), fresh.clone()));
        Ok(fresh)
    }
}

async fn load(token: &Token) -> std::result::Result<SecretString, String> {
    let text = match token {
        Token::Fixed(token) => token.expose_secret().to_owned(),
        Token::File(path) => {
            tokio::fs::read_to_string(path).await.map_err(|error| format!("{}: {error}", path.display()))?
        }
        Token::Command(program) => {
            let read = |output: &mut dyn Read| std::io::read_to_string(output.take(LONGEST));
            let output = program.output(None, COMMAND_TIMEOUT, read).await?;
            output.map_err(|error| format!("{}: {error}", program.name))?
        }
    };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err("it is empty".to_owned()),
        token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token.into()),
        _ => Err("it holds a space, a line break or a letter outside ASCII; give the token alone".to_owned()),
    }
}
