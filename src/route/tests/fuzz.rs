//! Damaged signatures, bodies and configurations.

use super::*;
use crate::fuzz::mutations;
use crate::provider::PRESETS;

#[test]
fn no_damaged_header_passes_for_another_body() {
    let fixtures = PRESETS.map(|preset| Fixture::new(preset.name, ""));
    let signed = fixtures.each_ref().map(|fixture| fixture.signature(&[], "a=1", URL, NOW));
    let values: Vec<&str> = signed.iter().flatten().map(|(_, value)| value.as_str()).collect();
    let words = [
        ",",
        ";",
        " ",
        "=",
        "t=",
        "v1=",
        "v1,",
        "sha256=",
        "-",
        "é",
        "9223372036854775807",
        "-9223372036854775808",
    ];
    let mut turn = 0;
    mutations(&values, &words, |value| {
        turn += 1;
        let value = String::from_utf8_lossy(value).replace(char::is_control, "");
        let (fixture, mut headers) =
            (&fixtures[turn % fixtures.len()], borrowed(&signed[turn % fixtures.len()]));
        let position = turn / fixtures.len() % headers.len();
        headers[position].1 = &value;
        let _ = fixture.post(&headers, "a=1");
        assert!(fixture.post(&headers, "a=2").is_err());
    });
}

#[test]
fn any_body_is_an_event_that_keeps_its_bytes() {
    let fixtures =
        ["generic", "stripe", "shopify", "github", "hubspot"].map(|provider| Fixture::new(provider, ""));
    let stripe = stripe_event(
        "a.updated",
        r#"{"id":"1","s":[1]}"#,
        r#","previous_attributes":{"s":[2],"m":{"k":null}}"#,
    );
    let github = r#"{"action":"edited","issue":{"id":1,"updated_at":"2020-01-01T00:00:00Z"},"changes":{"title":{"from":"a"}}}"#;
    let samples = [
        &stripe,
        github,
        r#"{"id":1,"updated_at":"9999-12-31 23:59:59 +0000"}"#,
        "payload=%7B%22id%22%3A1%7D",
    ];
    let headers = [("x-github-event", "issues"), ("x-shopify-topic", "orders/updated"), FORM];
    let headers = Headers::from_pairs(headers.map(|(name, value)| (name, value.as_bytes())));
    let first = Payload { headers: headers.clone(), body: stripe.clone().into() };
    mutations(
        &samples,
        &["\"", "null", "{}", "[]", "é", "\\u0000", "18446744073709551615", ".", "-", "e9"],
        |body| {
            for fixture in &fixtures {
                let arrival = identify(
                    &fixture.0,
                    fixture.source(),
                    Payload { headers: headers.clone(), body: body.to_vec().into() },
                );
                assert_eq!((&*arrival.payload.body, arrival.destinations.len()), (body, 1));
                fixture.source().follows(&[arrival.payload.clone(), first.clone()]);
                fixture.source().merge_changes(&arrival.payload, &[first.clone(), arrival.payload.clone()]);
            }
        },
    );
}

#[test]
fn any_configuration_is_refused_with_a_place_or_can_route_an_event() {
    let samples = [
        "lease = '1s'\nmax_body = '1MiB'\nlisten = '127.0.0.1:1'\nlimits.max_header = '9KiB'\nsources.s.secret = '${A:-b}'",
        "[sources.s]\nsecret = ['a']\nwindow = '1s'\nobject = 'k:{a.b|c[0]}'\ntype_map.a = 'b'\n\
         [[sources.s.rules]]\nwhen = { a.b = 1, 'header:X' = ['*'] }\ncollapse = 'batch'\nmax_batch = 5",
        "sources.s = { secret = 'a', signature = { prefix = 'v=', separator = ',', timestamp_prefix = 't=', signs = '{timestamp}{body}' } }",
        "sources.s.secret = 'a'\n[destinations.d]\nurl = 'http://a/{type}'\nheaders.A = 'b'\nrate = '1/s'\nretries = ['1s']",
    ];
    let words = [
        "'",
        "\"",
        "${",
        "$${",
        "{",
        "}",
        "[",
        "]",
        "\n",
        ".",
        "=",
        "0",
        "é",
        "99999999999999999999",
        "999999999y",
        "-1",
    ];
    mutations(&samples, &words, |text| {
        match Config::from_toml_in(&String::from_utf8_lossy(text), &|_| None) {
            Err(error) => assert!(error.to_string().starts_with("configuration:")),
            Ok(config) => config.sources.values().for_each(|source| {
                let payload =
                    Payload { headers: Headers::default(), body: r#"{"a":{"b":1},"c":[2]}"#.into() };
                source
                    .scheme
                    .sign(&source.secrets, &Message { payload: &payload, url: URL, id: "1", now: NOW });
                let timing = identify(&config, source, payload).timing;
                assert!(timing.window <= timing.max_wait);
            }),
        }
    });
}
