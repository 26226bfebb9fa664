//! What the integration tests share.

use std::process::Command;

/// The real binary, with none of the caller's `TRAILHOOK_*` settings.
pub(crate) fn trailhook() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_trailhook"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TRAILHOOK_"))
    {
        command.env_remove(name);
    }
    command
}
