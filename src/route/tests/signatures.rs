//! Verification, signing and handshakes.

use super::*;
use crate::provider::PRESETS;

fn reason(result: Result<Admitted, Rejection>) -> &'static str {
    result.map_or_else(|rejection| rejection.label(), |_| "passed")
}

fn reply(result: Result<Admitted, Rejection>) -> Bytes {
    match result {
        Ok(Admitted::Handshake { body, .. }) => body,
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_preset_passes_its_own_signature_and_names_why_others_fail() {
    for provider in PRESETS.map(|preset| preset.name) {
        let (ours, theirs) =
            (Fixture::new(provider, ""), Fixture::with_secret(provider, "'whsec_b3RoZXI='", ""));
        let good = ours.signature(&[], "{\"é\":1}", URL, NOW);
        let forged = theirs.signature(&[], "{\"é\":1}", URL, NOW);
        assert_eq!(reason(ours.post(&borrowed(&good), "{\"é\":1}")), "passed", "{provider}");
        assert_eq!(reason(ours.post(&borrowed(&good), "{\"é\":2}")), "wrong_secret", "{provider}");
        assert_eq!(reason(ours.post(&borrowed(&forged), "{\"é\":1}")), "wrong_secret", "{provider}");
        assert_eq!(reason(ours.post(&[], "{}")), "header_absent", "{provider}");
        assert_eq!(
            reason(ours.request("PUT", URL, &borrowed(&good), "{\"é\":1}", NOW)),
            "method",
            "{provider}"
        );
    }
}

#[test]
fn a_generic_signature_may_have_any_letter_case_and_a_prefix_but_must_be_whole() {
    let generic = Fixture::new("generic", "");
    let hex = generic.signature(&[], "{}", URL, NOW).remove(0).1;
    for value in [hex.to_uppercase(), format!("sha256={hex}"), format!("SHA256={hex}")] {
        assert_eq!(reason(generic.post(&[("x-signature", &value)], "{}")), "passed");
    }
    for value in ["", &hex[..62], &format!("{hex}00"), "sha256="] {
        assert_eq!(reason(generic.post(&[("x-signature", value)], "{}")), "malformed_header");
    }
}

#[test]
fn either_secret_and_any_of_several_signatures_passes() {
    let both = Fixture::with_secret("stripe", "['new', \"old\\n\"]", "");
    let header = both.signature(&[], "{}", URL, NOW).remove(0).1;
    assert_eq!(header.matches("v1=").count(), 2);
    for secret in ["'new'", "'old'"] {
        let one = Fixture::with_secret("stripe", secret, "");
        assert_eq!(
            reason(one.post(&[("stripe-signature", &format!("{header},v0=zz,secret=x"))], "{}")),
            "passed"
        );
        assert_eq!(reason(both.post(&borrowed(&one.signature(&[], "{}", URL, NOW)), "{}")), "passed");
    }
}

#[test]
fn a_good_signature_outside_the_tolerance_is_blamed_on_the_clock() {
    let at = |fixture: &Fixture, seconds: i64| {
        fixture.post_signed_at(&[], "{}", Timestamp::from_seconds(NOW.seconds() + seconds))
    };
    let (stripe, standard) = (Fixture::new("stripe", ""), Fixture::new("standard", ""));
    assert_eq!(
        [-300, -301, 301].map(|seconds| reason(at(&stripe, seconds))),
        ["passed", "clock_skew", "passed"]
    );
    assert_eq!(
        [300, -301, 301].map(|seconds| reason(at(&standard, seconds))),
        ["passed", "clock_skew", "clock_skew"]
    );
    assert!(at(&stripe, -310).unwrap_err().to_string().contains("310 s ago by this machine's clock"));
    assert_eq!(reason(at(&Fixture::new("stripe", "tolerance = '1h'"), -3_000)), "passed");
}

#[test]
fn a_signed_timestamp_cannot_be_swapped_or_left_out() {
    let generic = Fixture::new("generic", "signature.timestamp_header = 'X-Signature-Timestamp'");
    let old = generic.signature(&[], "{}", URL, Timestamp::from_seconds(5)).remove(1).1;
    assert_eq!(reason(generic.post_signed_at(&[], "{}", NOW)), "passed");
    assert_eq!(
        reason(generic.post(&[("x-signature", &old), ("x-signature-timestamp", "1700000000")], "{}")),
        "wrong_secret"
    );
    assert_eq!(reason(generic.post(&[("x-signature", &old)], "{}")), "header_absent");
}

#[test]
fn a_custom_scheme_can_describe_a_preset() {
    for (provider, table) in [
        ("stripe", "header = 'Stripe-Signature', prefix = 'v1=', separator = ',', timestamp_prefix = 't='"),
        ("shopify", "header = 'X-Shopify-Hmac-Sha256', encoding = 'base64'"),
        (
            "standard",
            "header = 'webhook-signature', encoding = 'base64', key = 'base64', prefix = 'v1,', separator = ' ', \
             signs = '{id}.{timestamp}.{body}', id_header = 'webhook-id', timestamp_header = 'webhook-timestamp'",
        ),
    ] {
        let custom = Fixture::new("generic", &format!("signature = {{ {table} }}"));
        assert_eq!(
            custom.signature(&[], "{}", URL, NOW),
            Fixture::new(provider, "").signature(&[], "{}", URL, NOW)
        );
    }
}

#[test]
fn a_token_passes_only_if_it_is_the_whole_secret() {
    let gitlab = Fixture::with_secret("gitlab", "'open sésame'", "");
    let post = |token| reason(gitlab.post(&[("x-gitlab-token", token)], "{}"));
    assert_eq!(
        ["open sésame", "open", "", "OPEN SESAME"].map(post),
        ["passed", "wrong_secret", "wrong_secret", "wrong_secret"]
    );
    assert_eq!(
        gitlab.signature(&[], "{}", URL, NOW),
        [("x-gitlab-token".to_owned(), "open sésame".to_owned())]
    );
}

#[test]
fn a_forward_keeps_the_senders_message_id_and_header_names() {
    let signature = Fixture::new("standard", "").signature(&[("svix-id", "msg_9")], "{}", URL, NOW);
    let names: Vec<_> = signature.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["svix-id", "svix-timestamp", "svix-signature"]);
    assert_eq!(signature[0].1, "msg_9");
}

#[test]
fn a_signed_url_is_the_public_one() {
    let (inner, proxied) =
        ("http://10.0.0.1:8080/s", Fixture::new("square", &format!("public_url = '{URL}'")));
    let signature = proxied.signature(&[], "{}", URL, NOW);
    assert_eq!(reason(proxied.request("POST", inner, &borrowed(&signature), "{}", NOW)), "passed");
    let refused = Fixture::new("square", "").request("POST", inner, &borrowed(&signature), "{}", NOW);
    assert!(refused.unwrap_err().to_string().contains("public_url"));
}

#[test]
fn a_huge_form_is_refused_before_it_is_sorted() {
    let post = |fields: usize| {
        reason(Fixture::new("twilio", "").post_signed_at(&[FORM], &vec!["a=1"; fields].join("&"), NOW))
    };
    assert_eq!([10_000, 10_001].map(post), ["passed", "too_many_fields"]);
}

#[test]
fn linears_time_in_the_body_is_checked_and_renewed_for_a_late_forward() {
    let linear = Fixture::new("linear", "");
    let body = |time: Timestamp| format!(r#"{{"a": 1.0, "webhookTimestamp": {} }}"#, time.millis());
    assert_eq!(reason(linear.post_signed_at(&[], &body(NOW - Duration::from_secs(400)), NOW)), "clock_skew");
    let payload = linear.arrival(&body(NOW)).payload;
    let restamped = |seconds| linear.source().scheme.restamped(&payload, NOW + Duration::from_secs(seconds));
    assert_eq!(restamped(5), None);
    assert_eq!(restamped(90).unwrap().body, body(NOW + Duration::from_secs(90)));
}

#[test]
fn slack_and_zoom_handshakes_are_answered_only_when_signed() {
    let (slack, challenge) = (Fixture::new("slack", ""), r#"{"type":"url_verification","challenge":"abc"}"#);
    assert_eq!(reply(slack.post_signed_at(&[], challenge, NOW)), "abc");
    assert_eq!(reason(slack.post(&[], challenge)), "header_absent");
    assert_eq!(
        summary(&slack.arrival(r#"{"event":{"type":"message","text":"url_verification"}}"#)),
        "message alone"
    );

    let (zoom, validation) =
        (Fixture::new("zoom", ""), r#"{"event":"endpoint.url_validation","payload":{"plainToken":"t"}}"#);
    let answer: serde_json::Value =
        serde_json::from_slice(&reply(zoom.post_signed_at(&[], validation, NOW))).unwrap();
    let hmac = Fixture::new("generic", "").signature(&[], "t", URL, NOW).remove(0).1;
    assert_eq!(answer, serde_json::json!({"plainToken": "t", "encryptedToken": hmac}));
    assert_eq!(reason(zoom.post(&[], validation)), "header_absent");
}

#[test]
fn metas_challenge_is_echoed_only_for_the_verify_token() {
    let get = |more, token| {
        let url = format!("{URL}?hub.mode=subscribe&hub.challenge=42&hub.verify_token={token}");
        Fixture::new("meta", more).request("GET", &url, &[], "", NOW)
    };
    assert_eq!(reply(get("verify_token = 'a b'", "a+b")), "42");
    assert_eq!([reason(get("verify_token = 'a b'", "a")), reason(get("", ""))], ["wrong_secret"; 2]);
}

#[test]
fn woocommerces_ping_is_the_only_unsigned_request_that_it_may_send() {
    let woo = Fixture::new("woocommerce", "");
    assert_eq!(reply(woo.post(&[FORM], "webhook_id=12")), "ok");
    assert_eq!(reason(woo.post(&[FORM], "webhook_id=12&id=1")), "header_absent");
}
