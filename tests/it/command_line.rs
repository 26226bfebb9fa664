//! What holds for every subcommand.

use crate::support::trailhook;

#[test]
fn a_closed_pipe_ends_a_command_without_a_message() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = trailhook().args(["completions", "bash"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(141), &b""[..]));
}

#[test]
fn a_command_that_cannot_run_exits_2_and_names_the_fix() {
    let output = trailhook().args(["completions", "bash", "--log", "loud"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("use error, warn, info, debug or trace"));
}
