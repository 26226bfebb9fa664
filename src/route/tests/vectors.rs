//! Signatures that Trailhook did not make. Each must pass, and signing must give the same text.

use super::*;

#[track_caller]
fn assert_vector(
    provider: &str,
    secret: &str,
    seconds: i64,
    url: &str,
    body: &str,
    headers: &[(&str, &str)],
) {
    let (fixture, now) =
        (Fixture::with_secret(provider, &format!("{secret:?}"), ""), Timestamp::from_seconds(seconds));
    assert!(
        matches!(fixture.request("POST", url, headers, body, now), Ok(Admitted::Events(_))),
        "{provider}"
    );
    assert!(fixture.request("POST", url, headers, &format!("{body} "), now).is_err(), "{provider}");
    let signed = fixture.signature(headers, body, url, now);
    assert!(headers.ends_with(&borrowed(&signed)) && !signed.is_empty(), "{provider}: {signed:?}");
}

#[test]
fn the_senders_published_vectors_hold() {
    let signature =
        ("x-hub-signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17");
    assert_vector("github", "It's a Secret to Everybody", 0, URL, "Hello, World!", &[signature]);

    let headers = [
        ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
        ("webhook-timestamp", "1614265330"),
        ("webhook-signature", "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="),
    ];
    assert_vector(
        "standard",
        "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
        1_614_265_330,
        URL,
        r#"{"test": 2432232314}"#,
        &headers,
    );

    let body = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&\
        channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=\
        https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&\
        trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c";
    let headers = [
        ("x-slack-request-timestamp", "1531420618"),
        ("x-slack-signature", "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"),
    ];
    assert_vector("slack", "8f742231b10e8888abcd99yyyzzz85a5", 1_531_420_618, URL, body, &headers);
}

const SDK_SECRET: &str = "whsec_dmVjdG9yLXNlY3JldC0wMTIzNDU2Nzg5";

/// `docs/providers.md` names the SDKs and their versions.
#[test]
fn signatures_that_the_senders_sdks_made_or_accepted_hold() {
    const HEX: &str = "aea812a5899d4adf9f1777ea5f7d4cb9821311051f95a9ef5ca2501badd05559";
    const BASE64: &str = "rqgSpYmdSt+fF3fqX31MuYITEQUflanvXKJQG63QVVk=";
    const STANDARD: &str = "v1,5om73ht/GidN6E3HIqbwf8y8jlhYOs5iijevw8bB24M=";
    const TIME: &str = "1700000000";
    let vectors: &[(&str, &[(&str, &str)])] = &[
        (
            "stripe",
            &[(
                "stripe-signature",
                "t=1700000000,v1=0817813e15fccb0ae042337e61dfeb65b007bff16ffdedb82904572d18ba382e",
            )],
        ),
        ("shopify", &[("x-shopify-hmac-sha256", BASE64)]),
        ("shopify", &[("shopify-topic", "t"), ("shopify-hmac-sha256", BASE64)]),
        ("github", &[("x-hub-signature-256", &format!("sha256={HEX}"))]),
        (
            "standard",
            &[("webhook-id", "msg_1"), ("webhook-timestamp", TIME), ("webhook-signature", STANDARD)],
        ),
        ("svix", &[("svix-id", "msg_1"), ("svix-timestamp", TIME), ("svix-signature", STANDARD)]),
        (
            "slack",
            &[
                ("x-slack-request-timestamp", TIME),
                ("x-slack-signature", "v0=90fceeb4bd81287047a440399c66f99ca29566d8d194ee78f049b652765a39f4"),
            ],
        ),
        (
            "paddle",
            &[(
                "paddle-signature",
                "ts=1700000000;h1=210a02c3429229b3bbe6a290476b5d9dd8754d7b353dc7ff13786561f8f6a353",
            )],
        ),
        ("linear", &[("linear-signature", HEX)]),
        (
            "hubspot",
            &[
                ("x-hubspot-request-timestamp", "1700000000000"),
                ("x-hubspot-signature-v3", "tyQ2Qat59OYgUL5md0ZQzVPlR6jzQaiAnVwQEU/YZsE="),
            ],
        ),
        ("square", &[("x-square-hmacsha256-signature", "9CajIvT+SuJzjzcIEvOiTG1Yl/W0R3URU0I4RqOhQXM=")]),
        ("razorpay", &[("x-razorpay-signature", HEX)]),
    ];
    for (provider, headers) in vectors {
        assert_vector(
            provider,
            SDK_SECRET,
            NOW.seconds(),
            URL,
            r#"{"name":"Zoë","webhookTimestamp":1700000000000}"#,
            headers,
        );
    }
    let stripe = (
        "stripe-signature",
        "t=1700000000,v1=35495024f4ef3f94e5a93e22221544c4b75e9a42300cd965ab81cb85cd994e91",
    );
    assert_vector("stripe", "whsec_test", NOW.seconds(), URL, "{}", &[stripe]);
    assert_vector(
        "shopify",
        "test",
        0,
        URL,
        "{}",
        &[("x-shopify-hmac-sha256", "X1hjuYBa1OZulUomD5yrPy6VcYeY3sC7SKZVGViT0Q4=")],
    );
}

#[test]
fn twilios_sdk_agrees_on_forms_both_hashes_and_json() {
    let (form, header) = ("To=%2B1555&Body=Zo%C3%AB+%26+co", "x-twilio-signature");
    assert_vector("twilio", SDK_SECRET, 0, URL, form, &[(header, "2jqE+x8A1Q/M5SET9lhjFUd67l8=")]);
    let settings = ("x-twilio-webhooks-signature-settings", "algorithm=HMAC_SHA256");
    assert_vector(
        "twilio",
        SDK_SECRET,
        0,
        URL,
        form,
        &[settings, (header, "w34IcVSJCt3U72ce21uF7UHatRKNfqgwjKv3zfFZOLo=")],
    );
    let url = format!("{URL}?bodySHA256=015abd7f5cc57a2dd94b7590f04ad8084273905ee33ec5cebeae62276a97f862");
    assert_vector("twilio", SDK_SECRET, 0, &url, r#"{"a":1}"#, &[(header, "kYEPbmoD4QDwoAvCuR2cSPZlUzY=")]);
}
