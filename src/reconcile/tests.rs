use serde_json::{Value, json};

use super::Comparison;

const THEIRS: &str = r#"[
  {"id": 9007199254740992, "status": "active", "unit_price": 12.5},
  {"id": 9007199254740993, "status": "past; due, \"late\"", "unit_price": 1234.5},
  {"id": "007", "status": "canceled", "unit_price": null},
  {"id": "gone", "status": "active", "unit_price": 1}
]"#;
const CLEAN: &str = "id,status,unit_price\n9007199254740992,active,12.50\n\
    9007199254740993,\"past; due, \"\"late\"\"\",1234.5\n007,active,\n7,active,3\n";

fn compare(theirs: &str, ours: impl AsRef<[u8]>) -> Result<Value, String> {
    let comparison = Comparison::by("id").field("status").field("unit_price");
    let report = comparison.readers(theirs.as_bytes(), ours.as_ref()).map_err(|error| error.to_string())?;
    Ok(serde_json::to_value(report).unwrap())
}

#[track_caller]
fn assert_refused(theirs: &str, ours: impl AsRef<[u8]>, cause: &str) {
    let message = compare(theirs, ours).unwrap_err();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn the_report_names_each_difference_with_both_values() {
    let mismatch = json!({"id": "007", "fields": ["status"], "theirs": {"status": "canceled"}, "ours": {"status": "active"}});
    let expected = json!({
        "missing": ["gone"], "extra": ["7"], "mismatched": [mismatch], "correct": false,
        "compared": ["status", "unit_price"],
        "counts": {"theirs": 4, "ours": 4, "missing": 1, "extra": 1, "mismatched": 1},
    });
    assert_eq!(compare(THEIRS, CLEAN), Ok(expected));
    assert_eq!(compare(THEIRS, THEIRS).unwrap()["correct"], true);
}

#[test]
fn a_spreadsheets_export_gives_the_clean_files_result() {
    let semicolons = "ID;Status;Unit Price;\r\n9007199254740992;active;12,5;\r\n;;;\r\n\
        9007199254740993;\"past; due, \"\"late\"\"\";1.234,5;\r\n007; active ;;\r\n7;active;3;";
    let tabs = "unit_price\tnote\tstatus\tid\n12.5\t\tactive\t9007199254740992\n\
        1234.5\tx\t\"past; due, \"\"late\"\"\"\t9007199254740993\n\t\tactive\t007\n3\t\tactive\t7\n";
    let exports = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n   \n,,\n"),
        format!("Subscriptions by id, March,\n\n# id\n{CLEAN}"),
        format!("\u{feff}sep=;\r\n{semicolons}"),
        tabs.to_owned(),
    ];
    for export in exports {
        assert_eq!(
            compare(THEIRS, &export).map(|report| report["counts"].clone()),
            Ok(compare(THEIRS, CLEAN).unwrap()["counts"].clone()),
            "{export}"
        );
    }
}

#[test]
fn every_json_layout_gives_one_result() {
    let records: Vec<&serde_json::value::RawValue> = serde_json::from_str(THEIRS).unwrap();
    let [a, b, c, d] = [0, 1, 2, 3].map(|index| records[index].get());
    let layouts = [
        format!("\u{feff}{a}\r\n\r\n{b}\r\n{c}\r\n{d}"),
        format!("{a}{b}\n{}\n{d}", c.replace(',', ",\n")),
        format!("[{a},{b}][{c}]\n[]\n[{d}]"),
        format!(r#"{{"object":"list","tags":["x"],"status":"ok","data":{THEIRS},"has_more":false}}"#),
        format!(r#"{{"data":[{a},{b}],"has_more":true}} {{"orders":[{c},{d}]}} {{"orders":[]}}"#),
    ];
    for layout in layouts {
        assert_eq!(compare(&layout, CLEAN), compare(THEIRS, CLEAN), "{layout}");
    }
}

#[test]
fn records_that_straddle_chunks_are_read_whole() {
    let record = |id: usize| {
        format!(r#"{{"pad":"{}","id":{id},"status":"é","unit_price":{id}.5}}"#, "x".repeat(id % 331))
    };
    let records: Vec<_> = (0..9_000).map(record).collect();
    let report =
        compare(&format!(r#"{{"data":[{}],"total":9000}}"#, records.join(",")), records.join("\n")).unwrap();
    assert_eq!((&report["correct"], &report["counts"]["ours"]), (&json!(true), &json!(9_000)));
    assert_refused(&(records.join("\n") + "\n{\"id\":x}"), CLEAN, "theirs: line 9001: not valid JSON");
}

#[test]
fn an_input_that_is_not_whole_is_refused() {
    for cut in 1..THEIRS.len() {
        assert!(compare(&THEIRS[..cut], CLEAN).is_err(), "cut at {cut}");
    }
    assert_refused(&format!(r#"{{"data":{THEIRS},"has_more":true}}"#), CLEAN, "only part of a list");
    assert_refused(r#"{"error":{"message":"no"}}"#, CLEAN, r#"no key "id"; found "error""#);
    assert_refused(THEIRS, "", "ours: it is empty");
    assert_refused(THEIRS, "id,status,unit_price\n1,a,\"2\n3,b,4\n", "a quote is opened and never closed");
    assert_refused(THEIRS, "id,status,unit_price\n1,a,2\n3,b", "it has 2 cells and the header has 3");
    assert_refused(THEIRS, "id,status,unit_price\n1,a,2,5\n", "it has 4 cells and the header has 3");
}

#[test]
fn a_duplicate_id_or_an_absent_column_is_named() {
    assert_refused(
        THEIRS,
        format!("{CLEAN}007,active,\n"),
        r#"ours: duplicate id "007", in records 3 and 5"#,
    );
    assert_refused(r#"{"id":5} {"id":"5"}"#, CLEAN, r#"theirs: duplicate id "5""#);
    assert_refused(
        THEIRS,
        "id,state,unit_price\n",
        r#"no column "status"; found "id", "state", "unit_price""#,
    );
    assert_refused(&THEIRS.replace("status", "state"), CLEAN, r#"theirs: no record has the field "status""#);
    assert_refused(THEIRS, format!("{CLEAN},active,1\n"), r#"the key "id" has no value"#);
    assert_refused("{\"id\":1}\n{\"ID\":2,\"data\":[]}", CLEAN, r#"line 2: a record has no key "id""#);
}

#[test]
fn what_is_ambiguous_is_named() {
    assert_refused(THEIRS, "id,Status,STATUS,unit_price\n", r#"could be any of "Status", "STATUS""#);
    assert_refused(THEIRS, CLEAN.replace("9007199254740992", "9.0072E+15"), "export the key as text");
    assert_refused(THEIRS, format!("{CLEAN}Total,,1250\n"), "looks like a sum");
    assert_refused(
        r#"[{"id":1,"status":"a","unit_price":1234}]"#,
        "id;status;unit_price\n1;a;1,234",
        "is ambiguous",
    );
    assert_refused(r#"{"a":[{"id":1}],"b":[{"id":2}]}"#, CLEAN, r#"could be "a", "b""#);
    assert_refused(THEIRS, b"\xFF\xFEi\0d\0", "not UTF-8");
    assert_refused(THEIRS, b"id,status,unit_price\n1,caf\xE9,2\n", "not UTF-8");
}

#[test]
fn a_nested_field_that_nobody_has_is_fine_only_if_ours_agrees() {
    let comparison = Comparison::by_mapped("stripe_id", "id").mapped_field("coupon", "discount.coupon.id");
    let compare = |ours: &str| comparison.readers(&br#"[{"id":"a","discount":null}]"#[..], ours.as_bytes());
    assert!(compare("stripe_id,coupon\na,\n").unwrap().correct);
    assert!(compare("stripe_id,coupon\na,HALF\n").unwrap_err().to_string().contains("discount.coupon.id"));
}

#[test]
fn the_rest_of_a_column_shows_how_a_cell_is_meant() {
    let theirs = r#"[{"id":1,"status":"2024-02-01","unit_price":1.234}, {"id":2,"status":"2024-01-31","unit_price":0.5}]"#;
    let mismatched =
        |ours: &str| compare(theirs, format!("id;status;unit_price\n{ours}")).unwrap()["mismatched"].take();
    assert_eq!(mismatched("1;01/02/2024;1,234\n2;31/01/2024;0,5"), json!([]));
    assert_eq!(
        mismatched("1;01/02/2024;1,234\n2;01/31/2024;0.5")[0]["fields"],
        json!(["status", "unit_price"])
    );
}
