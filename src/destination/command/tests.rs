use tokio_util::sync::CancellationToken;

use super::*;
use crate::destination::Destination;

#[test]
fn a_value_cannot_become_an_option() {
    let value = |text: &str| Piece::Value(text.to_owned());
    assert!(argument(&[value("--force")], false).is_err());
    assert!(argument(&[value(""), value("-f")], false).is_err());
    assert!(argument(&[value(""), Piece::Literal("-"), value("rf")], false).is_err());
    assert!(argument(&[value("a\0b")], true).is_err());
    assert_eq!(argument(&[value("-100")], true).unwrap(), "-100");
    assert_eq!(argument(&[Piece::Literal("--ref="), value("-a b; c")], false).unwrap(), "--ref=-a b; c");
}

fn running(command: &str) -> Destination {
    let toml = format!(
        "lease = '1s'\nsources.app.secret = 'the-hook-secret'\n\
         destinations.app = {{ command = {command}, timeout = '1h', env.TOKEN = '${{CARGO_PKG_NAME}}' }}"
    );
    Destination::sample(&toml).0
}

async fn attempt(command: &str) -> Attempt {
    running(command).attempt(&Delivery::sample("{}"), None, &CancellationToken::new()).await
}

#[tokio::test]
async fn the_trace_gets_the_exit_code_and_the_end_of_the_output_without_secrets() {
    let failed = attempt("['sh', '-c', 'seq 100000; echo the-hook-secret $TOKEN >&2; exit 3']").await;
    assert_eq!((failed.verdict, failed.status), (Verdict::FAILED, Some(3)));
    assert!(failed.detail.ends_with("100000\n[redacted] [redacted]") && failed.detail.len() <= 2_048);
    assert_eq!(attempt("['sh', '-c', 'echo last; kill -9 $$']").await.detail, "killed by signal 9: last");
}

#[tokio::test]
async fn a_command_that_cannot_start_names_the_cause() {
    let missing = attempt("['./no-such-program']").await;
    assert!(missing.verdict == Verdict::UNREACHABLE && missing.detail.contains("no-such-program"));
    let unfilled = attempt("['true', '{after}']").await;
    assert!(unfilled.verdict == Verdict::GiveUp && unfilled.detail.contains("{after}"));
}

#[tokio::test]
async fn a_cancelled_command_is_dead_when_the_attempt_ends() {
    let (folder, cancel) = (tempfile::tempdir().unwrap(), CancellationToken::new());
    let file = folder.path().join("pid");
    let script = r#"trap "" TERM; echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 600"#;
    let (destination, delivery) =
        (running(&format!("['sh', '-c', '{script}', {file:?}]")), Delivery::sample("{}"));
    let (attempt, ()) = tokio::join!(destination.attempt(&delivery, None, &cancel), async {
        while !file.exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        cancel.cancel();
    });
    let pid = rustix::process::Pid::from_raw(std::fs::read_to_string(file).unwrap().trim().parse().unwrap());
    assert!(rustix::process::test_kill_process(pid.unwrap()).is_err());
    assert_eq!(attempt.verdict, Verdict::Interrupted);
}
