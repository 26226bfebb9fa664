use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Agreement, Kind, Value};

/// JSON, or a CSV cell after `csv:`.
fn value(written: &str) -> Value<'_> {
    written
        .strip_prefix("csv:")
        .map_or_else(|| Value::from_json(written), |cell| Value::new(Kind::Cell, cell))
}

fn agreement(first: &str, second: &str) -> Agreement {
    let (a, b) = (value(first), value(second));
    assert_eq!(a.equals(&b), b.equals(&a), "{first} and {second} swapped");
    match a.local_agreement(&b) {
        _ if a.equals(&b) => Agreement::Same,
        Agreement::Different => b.local_agreement(&a),
        agreement => agreement,
    }
}

fn assert_all(expected: Agreement, pairs: &[(&str, &str)]) {
    for (first, second) in pairs {
        assert_eq!(agreement(first, second), expected, "{first} and {second}");
    }
}

#[test]
fn spellings_of_one_value_are_equal() {
    assert_all(
        Agreement::Same,
        &[
            ("csv:5", "5"),
            ("5.0", "5"),
            ("1e3", "1000"),
            ("-0.0", "0"),
            (r#""19.90""#, "19.9"),
            ("csv:19.9", r#""19.90""#),
            ("csv:1.25E+3", "csv:1250"),
            ("csv:TRUE", "true"),
            ("csv:f", "false"),
            ("1", "true"),
            ("csv:", "null"),
            ("csv:", r#""""#),
            ("csv: active ", r#""active""#),
            (r#""\u00e9""#, r#""é""#),
            (r#"{"a":1,"b":[1.0,{"c":null}]}"#, r#"{ "b": [1, {"c": null}], "a": 1 }"#),
            (r#"csv:{"b":2,"a":1}"#, r#"{"a":1,"b":2}"#),
        ],
    );
}

#[test]
fn spellings_of_one_instant_are_equal() {
    for other in [
        "1700000000",
        "1700000000000",
        "csv:1700000000",
        r#""2023-11-14T17:13:20-05:00""#,
        r#""2023-11-14T22:13:20.000Z""#,
        "csv:2023-11-14 22:13:20+00",
        "csv:2023-11-15 03:43:20 +0530",
        "csv:2023-11-14 22:13:20 UTC",
        "csv:2023-11-14 22:13:20",
        "csv:14.11.2023 22:13:20",
        "csv:11/14/2023 10:13:20 PM",
    ] {
        assert_eq!(agreement(r#""2023-11-14T22:13:20Z""#, other), Agreement::Same, "{other}");
    }
}

#[test]
fn meaning_never_hides_a_real_difference() {
    assert_all(
        Agreement::Different,
        &[
            ("9007199254740992", "9007199254740993"),
            ("csv:123456789012345678901234567890123456789012", "123456789012345678901234567890123456789013"),
            ("csv:9.00720E+15", "9007199254740993"),
            ("csv:007", "7"),
            ("csv:007", "csv:7"),
            ("csv:2134", r#""02134""#),
            ("csv:+4930123", "4930123"),
            ("0.1", "0.10000000000000001"),
            ("10", "1"),
            ("csv:0e4821", "csv:0e9007"),
            ("csv:25569", "0"),
            ("-1", "1"),
            (r#""1.10""#, r#""1.1""#),
            ("null", r#""""#),
            ("null", "0"),
            ("null", "false"),
            ("null", r#""null""#),
            ("csv:", "0"),
            ("2", "true"),
            (r#""Active""#, r#""active""#),
            (r#""a ""#, r#""a""#),
            ("csv:a", r#""a ""#),
            ("csv:1,2", "csv:1,20"),
            ("csv:12,5", "125"),
            ("[1,2]", "[2,1]"),
            (r#"{"a":null}"#, "{}"),
            (r#"{"id":9007199254740992}"#, r#"{"id":9007199254740993}"#),
            ("1700000000", "1700000000000"),
            (r#""2023-11-14T22:13:20.5Z""#, "1700000000"),
            (r#""2023-11-14T22:13:20+01:00""#, r#""2023-11-14T22:13:20Z""#),
            ("csv:2023-11-14", "1700000000"),
        ],
    );
}

#[test]
fn a_local_spelling_with_one_reading_is_understood() {
    assert_all(
        Agreement::Same,
        &[
            ("csv:12,5", "12.5"),
            ("csv:1.234,5", "1234.5"),
            ("csv:1,234.5", "1234.5"),
            ("csv:1\u{a0}234,5", "1234.5"),
            ("csv:(12.50)", "-12.5"),
            ("csv:31/01/2024", r#""2024-01-31""#),
            ("csv:31 Jan 2024", r#""2024-01-31""#),
        ],
    );
}

#[test]
fn a_cell_with_two_readings_is_never_guessed() {
    for (cell, other) in [
        ("csv:1,234", "1234"),
        ("csv:-$12.50", "-12.5"),
        ("csv:12,50 €", "12.5"),
        ("csv:1,234", "1.234"),
        ("csv:1.234", "1234"),
        ("csv:01/02/2024", r#""2024-02-01""#),
        ("csv:45322", r#""2024-01-31""#),
    ] {
        assert!(matches!(agreement(cell, other), Agreement::Ambiguous(_)), "{cell} and {other}");
    }
    assert_eq!(agreement("csv:1,234", "77"), Agreement::Different);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let nested = |core: &str| format!("{}{core}{}", "[".repeat(5_000), "]".repeat(5_000));
    assert_eq!(agreement(&nested("1"), &nested("2")), Agreement::Different);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn numbers_are_equal_exactly_when_their_values_are(number: i64, step in -1_i128..=1, zeros in 1_usize..30) {
        let padded = format!("csv:{}.{}", i128::from(number) + step, "0".repeat(zeros));
        prop_assert_eq!(agreement(&number.to_string(), &padded) == Agreement::Same, step == 0);
    }

    #[test]
    fn no_cell_causes_a_panic(first in "[-0-9eE+.,:/ TZé(){}]{0,26}", second in "(2024-01-31)?[-0-9e+.: é]{0,20}") {
        agreement(&format!("csv:{first}"), &format!("csv:{second}"));
    }
}
