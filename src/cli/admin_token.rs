//! The admin token's file, for when the configuration has no token.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, ensure};
use secrecy::SecretString;

/// `None` if there is no such file.
pub(super) fn read(path: &Path) -> anyhow::Result<Option<SecretString>> {
    let text = match fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound) => return Ok(None),
        text => text.with_context(|| format!("cannot read the admin token in {}", path.display()))?,
    };
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        !token.is_empty() && !token.contains(char::is_control),
        "{} must hold the admin token on one line; delete it, and the server will make a new one",
        path.display()
    );
    Ok(Some(token.into()))
}

pub(super) fn read_or_generate(path: &Path) -> anyhow::Result<SecretString> {
    if let Some(token) = read(path)? {
        return Ok(token);
    }
    let unwritable =
        || format!("cannot keep a generated admin token in {}; set `admin_token` instead", path.display());
    generate(path).with_context(unwritable)?;
    read(path)?.with_context(unwritable)
}

/// The file appears whole or not at all, and of several nodes that start together the first wins.
fn generate(path: &Path) -> io::Result<()> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let draft = path.with_extension(format!("{:016x}", fastrand::u64(..)));
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
    let written = writeln!(file, "{}", const_hex::encode(secret)).and_then(|()| file.sync_all());
    let placed = written.and_then(|()| match fs::hard_link(&draft, path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        // Some mounted volumes have no links.
        Err(_) => fs::rename(&draft, path),
        Ok(()) => Ok(()),
    });
    let _ = fs::remove_file(&draft);
    placed
}
