//! `[endpoints]` and `[nats]` settings that cannot work are refused with the fix.

use crate::support::{Store, TestApp, assert_mentions, refusal};

#[tokio::test]
async fn impossible_settings_are_refused_with_the_fix() {
    let nats = "nats.url = 'nats://127.0.0.1:1'";
    let feed = |source: &str, rest: &str| format!("\nsources.{source}.nats = {{ subject = 'a.>'{rest} }}");
    for (settings, parts) in [
        ("endpoints.allow_networks = ['10.0.0.0/33']".into(), &["allow_networks", "10.1.0.0/16"][..]),
        ("endpoints.endpoint_concurrency = 100".into(), &["every slot", "above 1000"]),
        ("endpoints.ca_file = 'absent.pem'".into(), &["ca_file", "absent.pem"]),
        ("endpoints.sources = ['generik']".into(), &["Did you mean `generic`"]),
        (feed("generic", ""), &["sources.generic.nats", "[nats]"]),
        ("nats.url = 'http://ada:hunter2@127.0.0.1'".into(), &["nats://"]),
        (format!("{nats}\nnats.dead_letter_subject = 'a.*'"), &["no wildcard"]),
        (
            format!("{nats}\nnats.dead_letter_subject = 'a.dead'{}", feed("generic", "")),
            &["Narrow its `subject`"],
        ),
        (format!("{nats}{}", feed("generic", ", stream = 'a.b'")), &["stream", "no space, dot"]),
        (format!("{nats}{}", feed("unsigned", "")), &["no `secret`", "destinations.app"]),
        (
            format!("{nats}{}{}", feed("generic", ", consumer = 'c'"), feed("github", ", consumer = 'c'")),
            &["same `consumer`"],
        ),
    ] {
        let setup = TestApp::on(Store::Sqlite).config(&settings);
        setup.write_config();
        let said = refusal(&mut setup.command(&["check"]));
        assert_mentions(&said, parts);
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn endpoints_alone_need_a_source_that_names_accounts() {
    let setup = TestApp::on(Store::Sqlite).without("destinations").config("[endpoints]");
    setup.write_config();
    assert_mentions(&refusal(&mut setup.command(&["check"])), &["tenant = "]);
    let setup = setup.config("sources.generic.tenant = '{account}'");
    setup.write_config();
    assert_mentions(
        &String::from_utf8_lossy(&setup.command(&["check"]).output().unwrap().stdout),
        &["@endpoints"],
    );
}
