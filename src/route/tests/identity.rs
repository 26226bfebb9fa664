//! What each preset reads from an event.

use super::*;

fn github(event: &str, body: &str) -> Arrival {
    let body = format!(r#"{{"repository":{{"id":7,"pushed_at":50}},{body}}}"#);
    Fixture::new("github", "").arrival_with(&[("x-github-event", event), ("x-github-delivery", "d1")], &body)
}

fn shopify(topic: &str, body: &str) -> Arrival {
    let headers = [
        ("x-shopify-topic", topic),
        ("x-shopify-shop-domain", "shop"),
        ("x-shopify-webhook-id", "w1"),
        ("x-shopify-event-id", "e1"),
        ("x-shopify-triggered-at", "1970-01-01T00:00:10.000000007Z"),
    ];
    Fixture::new("shopify", "").arrival_with(&headers, body)
}

#[test]
fn long_ids_keep_every_digit() {
    let generic = Fixture::new("generic", "");
    for id in ["9007199254740992", "9007199254740993", "123456789012345678901234567890"] {
        let arrival = generic.arrival(&format!(r#"{{"type":"a.b","data":{{"object":{{"id":{id}}}}}}}"#));
        assert_eq!(arrival.object.id(), id);
    }
}

#[test]
fn resources_of_two_kinds_with_one_id_are_two_objects() {
    for (more, id) in
        [("", r#""data":{"object":{"id":42}}"#), ("object = '{data.id}'", r#""data":{"id":42}"#)]
    {
        let generic = Fixture::new("generic", more);
        let user = generic.arrival(&format!(r#"{{"type":"user.deleted",{id}}}"#));
        let order = generic.arrival(&format!(r#"{{"event":"order.updated",{id}}}"#));
        assert_eq!(
            [summary(&user), summary(&order)],
            ["user.deleted |user|42 Type", "order.updated |order|42 Type"]
        );
        assert_eq!((user.identity.phase, user.identity.subject), (Phase::Deletion, 0));
    }
}

#[test]
fn a_generic_top_level_id_marks_duplicates_only_beside_an_object_id() {
    let generic = Fixture::new("generic", "");
    assert_eq!(generic.arrival(r#"{"id":1,"data":{"object":{"id":2}}}"#).identity.id.as_deref(), Some("1"));
    assert_eq!(generic.arrival(r#"{"id":1,"type":"order.updated"}"#).identity.id, None);
}

#[test]
fn an_id_that_identifies_nothing_makes_no_object() {
    for id in ["null", "\"\"", "{}", "[1]"] {
        let body = format!(r#"{{"type":"a.b","data":{{"object":{{"id":{id}}}}}}}"#);
        assert_eq!(summary(&Fixture::new("generic", "").arrival(&body)), "a.b alone");
    }
}

#[test]
fn a_signed_body_that_is_not_json_is_kept_as_an_event_without_an_object() {
    for body in ["", "<xml/>", r#"{"type":"a.b","data":{"object":{"id":1}}"#] {
        let arrival = Fixture::new("generic", "").arrival(body);
        assert_eq!((summary(&arrival).as_str(), &*arrival.payload.body), ("unknown alone", body.as_bytes()));
        assert_eq!(arrival.destinations, ["app"]);
    }
}

#[test]
fn only_stripes_updates_collapse() {
    let stripe = Fixture::new("stripe", "");
    for (event_type, object, expected) in [
        (
            "customer.subscription.updated",
            r#"{"id":"sub_1","object":"subscription"}"#,
            "|subscription|sub_1 Type",
        ),
        (
            "customer.subscription.deleted",
            r#"{"id":"sub_1","object":"subscription"}"#,
            "|subscription|sub_1 Never",
        ),
        ("charge.refunded", r#"{"id":"ch_1","object":"charge"}"#, "|charge|ch_1 Never"),
        (
            "capability.updated",
            r#"{"id":"transfers","object":"capability","account":"a"}"#,
            "|capability|a:transfers Type",
        ),
        (
            "entitlements.active_entitlement_summary.updated",
            r#"{"object":"summary","customer":"c"}"#,
            "|summary|c Type",
        ),
        ("invoice.upcoming", r#"{"id":"upcoming_in_1","object":"invoice"}"#, "alone"),
        ("tax.settings.updated", r#"{"object":"tax.settings"}"#, "alone"),
    ] {
        let arrival = stripe.arrival(&stripe_event(event_type, object, ""));
        assert_eq!(summary(&arrival), format!("{event_type} {expected}"));
        assert_eq!(arrival.identity.time, Some(Timestamp::from_seconds(100)));
        assert_eq!((arrival.identity.id.as_deref(), arrival.identity.tie), (Some("evt_1"), Tie::Bodies));
    }
}

#[test]
fn stripes_test_mode_never_shares_an_object_with_live_mode() {
    let [live, test] = [true, false].map(|live| {
        let data = r#"{"object":{"id":"gold","object":"product"}}"#;
        let body =
            format!(r#"{{"account":"acct_1","livemode":{live},"type":"product.updated","data":{data}}}"#);
        Fixture::new("stripe", "").arrival(&body)
    });
    assert_ne!(live.object, test.object);
    assert_eq!([summary(&live), summary(&test)], ["product.updated acct_1|product|gold Type"; 2]);
}

#[test]
fn a_thin_event_is_about_its_related_object() {
    let arrival = Fixture::new("stripe", "").arrival(
        r#"{"id":"evt_1","object":"v2.core.event","type":"v2.core.account.updated","context":"acct_9",
            "created":"1970-01-01T00:00:01.330Z","related_object":{"id":"acct_1","type":"v2.core.account"}}"#,
    );
    assert_eq!(summary(&arrival), "v2.core.account.updated acct_9|v2.core.account|acct_1 Type");
    assert_eq!(
        (arrival.identity.time, arrival.identity.tie),
        (Some(Timestamp::from_millis(1_330)), Tie::None)
    );
}

#[test]
fn a_stripe_event_follows_the_one_that_holds_its_old_values() {
    let stripe = Fixture::new("stripe", "");
    let event = |status: &str, old: &str| {
        stripe
            .arrival(&stripe_event("a.updated", &format!(r#"{{"id":"1","status":"{status}"}}"#), old))
            .payload
    };
    let active = event("active", r#","previous_attributes":{"status":"trialing"}"#);
    let past_due = event("past_due", r#","previous_attributes":{"status":"active"}"#);
    assert_eq!(stripe.source().follows(&[active, past_due, event("active", "")]), [0, 0b101, 0]);
}

#[test]
fn a_bursts_old_values_are_spliced_into_the_newest_body() {
    let stripe = Fixture::new("stripe", "");
    let body = |old: &str| stripe_event("a.updated", r#"{ "id": 9007199254740993, "n": 1.10 }"#, old);
    let status = stripe.arrival(&body(r#","previous_attributes":{"status":"trialing"}"#));
    let metadata = stripe.arrival(&body(r#","previous_attributes":{"metadata":{"a":null}}"#));
    let bare = stripe.arrival(&body(""));
    assert_ne!(status.identity.changed, metadata.identity.changed);
    let both = body(r#","previous_attributes":{"status":"trialing","metadata":{"a":null}}"#);
    let older = [status.payload, metadata.payload.clone()];
    assert_eq!(stripe.source().merge_changes(&metadata.payload, &older[..1]).body, both);
    assert_eq!(stripe.source().merge_changes(&bare.payload, &older).body, both);
    assert_eq!(stripe.source().merge_changes(&metadata.payload, &[bare.payload]), metadata.payload);
}

#[test]
fn shopify_topics_are_keyed_by_the_id_that_each_has() {
    for (topic, body, expected) in [
        ("orders/updated", r#"{"id":1}"#, "shop|orders|1 Type"),
        ("orders/paid", r#"{"id":1}"#, "shop|orders|1 Never"),
        ("checkouts/update", r#"{"id":1,"token":"t"}"#, "shop|checkouts|t Type"),
        (
            "inventory_levels/update",
            r#"{"inventory_item_id":1,"location_id":2}"#,
            "shop|inventory_levels|1:2 Type",
        ),
        ("discounts/update", r#"{"admin_graphql_api_id":"gid://a/1"}"#, "shop|discounts|gid://a/1 Type"),
        ("returns/update", r#"{"id":1}"#, "shop|returns|1 Never"),
        ("orders/edited", r#"{"order_edit":{"id":1}}"#, "alone"),
        ("customers/redact", r#"{"id":1}"#, "alone"),
    ] {
        let arrival = shopify(topic, body);
        assert_eq!(summary(&arrival), format!("{topic} {expected}"));
        assert_eq!(arrival.identity.id.as_deref(), Some("w1"));
    }
}

#[test]
fn shopifys_trigger_header_breaks_ties_and_times_a_body_that_has_no_time() {
    let order = |arrival: Arrival| (arrival.identity.time.map(Timestamp::micros), arrival.identity.tie);
    let update = shopify("orders/updated", r#"{"id":1,"updated_at":"1970-01-01T01:00:09+01:00"}"#);
    assert_eq!(order(update), (Some(9_000_000), Tie::Rank(10_000_000_007)));
    assert_eq!(order(shopify("orders/delete", r#"{"id":1}"#)), (Some(10_000_000), Tie::Rank(10_000_000_007)));
}

#[test]
fn shopifys_events_format_never_collapses_and_is_signed_in_its_own_header() {
    let shopify = Fixture::new("shopify", "");
    let headers =
        [("shopify-topic", "products"), ("shopify-action", "update"), ("shopify-resource-id", "gid://a/1")];
    assert_eq!(
        summary(&shopify.arrival_with(&headers, r#"{"id":1}"#)),
        "products/update |products|gid://a/1 Never"
    );
    assert_eq!(shopify.signature(&headers, "{}", URL, NOW)[0].0, "shopify-hmac-sha256");
}

#[test]
fn github_events_land_on_the_resource_that_they_are_about() {
    let pull = r#""pull_request":{"id":1},"label":{"id":5}"#;
    let comment = r#""issue":{"id":1},"comment":{"id":2}"#;
    let run = r#""workflow_run":{"id":1,"run_attempt":2}"#;
    for (event, action, body, expected) in [
        ("pull_request", "edited", pull, "7|pull_request|1 Type"),
        ("pull_request", "synchronize", pull, "7|pull_request|1 Type"),
        ("pull_request", "labeled", pull, "7|pull_request|1 Never"),
        ("issue_comment", "edited", comment, "7|issue_comment|2 Type"),
        ("issue_comment", "deleted", comment, "7|issue_comment|2 Never"),
        ("workflow_run", "in_progress", run, "7|workflow_run|1:2 Type"),
        ("workflow_run", "completed", run, "7|workflow_run|1:2 Never"),
        ("label", "deleted", pull, "alone"),
    ] {
        let arrival = github(event, &format!(r#""action":"{action}",{body}"#));
        assert_eq!(summary(&arrival), format!("{event}.{action} {expected}"));
    }
    assert_eq!(summary(&github("status", r#""sha":"abc","context":"ci""#)), "status 7|status|abc:ci Type");
}

#[test]
fn a_rule_that_collapses_label_events_keeps_the_labels_apart() {
    let body = r#"{"action":"labeled","pull_request":{"id":1},"label":{"id":5}}"#;
    let arrival =
        Fixture::new("github", "collapse = 'type'").arrival_with(&[("x-github-event", "pull_request")], body);
    assert_eq!(summary(&arrival), "pull_request.labeled |pull_request|1:5 Type");
}

#[test]
fn job_events_tie_and_their_status_decides() {
    let order = |status| {
        let body = format!(r#""action":"{status}","workflow_job":{{"id":1,"status":"{status}"}}"#);
        let identity = github("workflow_job", &body).identity;
        (identity.time, identity.tie)
    };
    let expected = [1, 2, 3].map(|rank| (Some(Timestamp::ZERO), Tie::Rank(rank)));
    assert_eq!(["queued", "in_progress", "completed"].map(order), expected);
}

#[test]
fn pushes_chain_by_their_commits() {
    let push = |before, after| {
        github("push", &format!(r#""ref":"refs/heads/main","before":"{before}","after":"{after}""#))
    };
    let (first, second) = (push("a", "b"), push("b", "c"));
    assert_eq!(summary(&first), "push 7|push|7:refs/heads/main Never");
    assert_eq!(first.identity.time, Some(Timestamp::from_seconds(50)));
    std::assert_matches!(
        (first.identity.tie, second.identity.tie),
        (Tie::Chain { before: start, after }, Tie::Chain { before, .. }) if after == before && start != before
    );
}

#[test]
fn a_github_form_is_keyed_as_its_json_twin_and_keeps_its_bytes() {
    let json = r#"{"ref":"refs/heads/a+b%c&d","before":"a","after":"b","repository":{"id":7}}"#;
    let form = form_urlencoded::Serializer::new(String::new()).append_pair("payload", json).finish();
    let github = Fixture::new("github", "");
    let twin = github.arrival_with(&[("x-github-event", "push")], json);
    let arrival = github.arrival_with(&[("x-github-event", "push"), FORM], &form);
    assert_eq!(arrival.object.id(), "7:refs/heads/a+b%c&d");
    assert_eq!(
        (arrival.object, arrival.identity, arrival.payload.body),
        (twin.object, twin.identity, form.into())
    );
}

#[test]
fn only_listed_and_named_headers_are_kept() {
    let more = "tenant = '{header:X-Org}'\nkeep_headers = ['X-Trace', 'X-Hub-Signature-256']";
    let headers = [
        ("x-github-event", "ping"),
        ("x-org", "o"),
        ("x-trace", "t"),
        ("authorization", "a"),
        ("x-other", "x"),
    ];
    let arrival = Fixture::new("github", more).arrival_with(&headers, "{}");
    let mut names: Vec<_> = arrival.payload.headers.iter().map(|(name, _)| name).collect();
    names.sort_unstable();
    assert_eq!(names, ["x-github-event", "x-org", "x-trace"]);
}

#[test]
fn the_further_presets_order_events_and_collapse_none() {
    let twilio = "MessageSid=SM1&MessageStatus=sent&AccountSid=AC1";
    let razorpay =
        r#"{"event":"order.paid","payload":{"payment":{"entity":{"id":"p"}},"order":{"entity":{"id":"o"}}}}"#;
    for (provider, header, body, expected) in [
        ("standard", None, r#"{"type":"user.updated","data":{"id":1}}"#, "user.updated alone"),
        (
            "gitlab",
            None,
            r#"{"object_kind":"issue","object_attributes":{"id":1},"project":{"id":2}}"#,
            "issue 2|issue|1 Never",
        ),
        (
            "lemonsqueezy",
            Some(("x-event-name", "order_created")),
            r#"{"data":{"type":"orders","id":"1"}}"#,
            "order_created |orders|1 Never",
        ),
        (
            "linear",
            None,
            r#"{"type":"Issue","action":"update","data":{"id":"1"}}"#,
            "Issue.update |Issue|1 Never",
        ),
        ("meta", None, r#"{"object":"page","entry":[{"id":"1"}]}"#, "page alone"),
        (
            "paddle",
            None,
            r#"{"event_type":"price.updated","data":{"id":"1"}}"#,
            "price.updated |price|1 Never",
        ),
        ("razorpay", None, razorpay, "order.paid |order|o Never"),
        ("slack", None, r#"{"type":"event_callback","event":{"type":"message"}}"#, "message alone"),
        (
            "square",
            None,
            r#"{"type":"payment.updated","data":{"type":"payment","id":"1"}}"#,
            "payment.updated |payment|1 Never",
        ),
        ("twilio", Some(FORM), twilio, "message.sent AC1|message|SM1 Never"),
        ("typeform", None, r#"{"event_type":"form_response"}"#, "form_response alone"),
        (
            "woocommerce",
            Some(("x-wc-webhook-topic", "order.updated")),
            r#"{"id":1}"#,
            "order.updated |order|1 Never",
        ),
        ("zoom", None, r#"{"event":"meeting.started"}"#, "meeting.started alone"),
    ] {
        assert_eq!(summary(&Fixture::new(provider, "").arrival_with(header.as_slice(), body)), expected);
    }
}

#[test]
fn each_event_in_a_hubspot_array_is_an_array_of_its_own() {
    let events = [
        r#"{"subscriptionType":"deal.creation","objectId":1}"#,
        r#"{"subscriptionType": "contact.deletion","objectId":1}"#,
    ];
    let arrivals = Fixture::new("hubspot", "").arrivals(&[], &format!("[{}]", events.join(", ")));
    let expected = ["deal.creation |deal|1 Never", "contact.deletion |contact|1 Never"];
    assert_eq!(arrivals.iter().map(summary).collect::<Vec<_>>(), expected);
    assert_eq!(arrivals[1].payload.body, format!("[{}]", events[1]));
    assert_eq!(arrivals[1].identity.phase, Phase::Deletion);
}
