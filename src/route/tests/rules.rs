//! Rules, a source's own templates, and destinations' filters.

use super::*;

const SUBSCRIPTION: &str = r#"{"id":"sub_1","object":"subscription","customer":"cus_1","status":"active"}"#;

fn timing(collapse: Collapse, window: u64, max_wait: u64) -> Timing {
    Timing { collapse, window: Duration::from_secs(window), max_wait: Duration::from_secs(max_wait) }
}

#[test]
fn the_first_matching_rule_applies_and_the_source_fills_its_gaps() {
    let stripe = Fixture::new(
        "stripe",
        "window = '2s'\nrules = [
            { events = 'a.*', when = { data.object.status = ['trialing', 'act*'], livemode = true }, window = '3s' },
            { events = ['a.*', 'b.*'], collapse = 'batch', max_batch = 7, max_wait = '9s' },
            { when = { 'header:X-Skip' = '*' }, ignore = true },
        ]",
    );
    let of = |event_type, object| stripe.arrival(&stripe_event(event_type, object, ""));
    assert_eq!(of("a.updated", SUBSCRIPTION).timing, timing(Collapse::Type, 3, 36));
    assert_eq!(of("a.updated", r#"{"id":"1"}"#).timing, timing(Collapse::Batch { max: 7 }, 2, 9));
    assert_eq!(of("c.paid", SUBSCRIPTION).timing, timing(Collapse::Never, 2, 24));
    assert!(stripe.arrival_with(&[("x-skip", "1")], "{}").destinations.is_empty());
}

#[test]
fn only_a_rules_own_window_holds_back_an_event_that_goes_at_once() {
    let body = stripe_event("checkout.session.completed", r#"{"id":"cs_1"}"#, "");
    let arrival = Fixture::new("stripe", "window = '9s'").arrival(&body);
    assert_eq!((arrival.timing, arrival.object.has_object()), (Timing::AT_ONCE, true));
    assert_eq!(
        Fixture::new("stripe", "rules = [{ window = '1s' }]").arrival(&body).timing,
        timing(Collapse::Never, 1, 12)
    );
}

#[test]
fn an_object_template_gathers_resources_that_keep_their_own_subjects() {
    let stripe = Fixture::new("stripe", "object = 'customer:{data.object.customer}'\ncollapse = 'object'");
    let of = |event_type, object| stripe.arrival(&stripe_event(event_type, object, ""));
    let all = [
        of("customer.subscription.deleted", SUBSCRIPTION),
        of("invoice.paid", r#"{"id":"in_1","object":"invoice","customer":"cus_1"}"#),
        of("invoice.upcoming", r#"{"object":"invoice","customer":"cus_1"}"#),
        of("customer.updated", r#"{"id":"cus_1","object":"customer"}"#),
    ];
    assert!(all.iter().all(|arrival| summary(arrival).ends_with(" |customer|cus_1 Object")));
    let subjects: std::collections::BTreeSet<_> =
        all.iter().map(|arrival| arrival.identity.subject).collect();
    assert_eq!((subjects.len(), all[3].identity.subject), (4, 0));
}

#[test]
fn an_event_that_an_object_template_misses_keeps_its_own_mode() {
    let stripe = Fixture::new("stripe", "object = 'customer:{data.object.customer}'\ncollapse = 'object'");
    let guest = stripe.arrival(&stripe_event(
        "charge.refunded",
        r#"{"id":"ch_1","object":"charge","customer":null}"#,
        "",
    ));
    assert_eq!(summary(&guest), "charge.refunded |charge|ch_1 Never");
}

#[test]
fn a_rule_says_whether_a_push_or_a_generic_event_is_a_snapshot() {
    let push = r#"{"ref":"r","repository":{"id":7}}"#;
    assert!(
        Fixture::new("github", "collapse = 'type'")
            .arrival_with(&[("x-github-event", "push")], push)
            .identity
            .snapshot
    );
    let update = stripe_event("a.updated", SUBSCRIPTION, "");
    assert!(!Fixture::new("generic", "collapse = 'never'").arrival(&update).identity.snapshot);
    assert!(Fixture::new("stripe", "collapse = 'never'").arrival(&update).identity.snapshot);
}

#[test]
fn no_old_values_are_noted_when_merging_is_off() {
    let update = stripe_event("a.updated", SUBSCRIPTION, r#","previous_attributes":{"status":"x"}"#);
    assert_eq!(Fixture::new("stripe", "").arrival(&update).identity.changed.len(), 1);
    assert!(Fixture::new("stripe", "merge_changes = false").arrival(&update).identity.changed.is_empty());
}

#[test]
fn a_sources_templates_and_type_map_say_what_its_events_are() {
    let sms = Fixture::new(
        "generic",
        "type = '{status}'\ntype_map = { DELIVERED = 'DLR_DELIVERED' }\nobject = '{message}'\n\
         event_id = '{message}:{status}'\norder_by = '{at}'\ntenant = '{header:X-Account}'",
    );
    let of = |status| {
        sms.arrival_with(
            &[("x-account", "acme")],
            &format!(r#"{{"status":"{status}","message":"m1","at":5}}"#),
        )
    };
    let delivered = of("DELIVERED");
    assert_eq!(summary(&delivered), "DLR_DELIVERED acme|object|m1 Type");
    assert_eq!(
        (delivered.identity.id.as_deref(), delivered.identity.time),
        (Some("m1:DELIVERED"), Some(Timestamp::from_seconds(5)))
    );
    assert_eq!(summary(&of("ODD")), "ODD acme|object|m1 Type");
}

#[test]
fn renaming_a_presets_type_changes_neither_its_object_nor_its_mode() {
    let stripe = Fixture::new("stripe", "type_map = { customer.subscription.updated = 'PLAN' }");
    let arrival = stripe.arrival(&stripe_event("customer.subscription.updated", SUBSCRIPTION, ""));
    assert_eq!(summary(&arrival), "PLAN |subscription|sub_1 Type");
}

#[test]
fn a_destination_gets_only_what_passes_all_of_its_filters() {
    let github = Fixture::new(
        "github",
        "[sources.other]\nsecret = 'x'\n[destinations.elsewhere]\nsources = ['other']\n\
         [destinations.deploy]\nevents = ['push']\nwhen = { ref = 'refs/heads/main', deleted = false }",
    );
    let takers = |event, body| github.arrival_with(&[("x-github-event", event)], body).destinations;
    assert_eq!(takers("push", r#"{"ref":"refs/heads/main","deleted":false}"#), ["app", "deploy"]);
    assert_eq!(takers("push", r#"{"ref":"refs/heads/main","deleted":true}"#), ["app"]);
    assert_eq!(takers("push", r#"{"ref":"refs/heads/main"}"#), ["app"]);
    assert_eq!(takers("create", r#"{"ref":"refs/heads/main","deleted":false}"#), ["app"]);
}

#[test]
fn only_the_sources_own_tenant_template_names_an_account() {
    let github = Fixture::new("github", "tenant = '{installation.id}'");
    let of = |more: &str| {
        let body = format!(r#"{{"action":"edited","issue":{{"id":1}},"repository":{{"id":7}}{more}}}"#);
        let arrival = github.arrival_with(&[("x-github-event", "issues")], &body);
        (arrival.object.tenant().into_owned(), arrival.destinations.iter().any(|name| name == "@endpoints"))
    };
    assert_eq!(of(r#","installation":{"id":9}"#), ("9".into(), true));
    assert_eq!(of(""), ("7".into(), false));
}
