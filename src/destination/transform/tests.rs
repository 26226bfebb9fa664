use super::*;

fn run(filter: &str, body: &str) -> Result<String, String> {
    let output = Jq::compile(filter)?.run_within_limits(body.as_bytes())?;
    Ok(String::from_utf8(output).unwrap())
}

#[track_caller]
fn assert_fails(filter: &str, body: &str, cause: &str) {
    let error = run(filter, body).unwrap_err();
    assert!(error.contains(cause) && error.len() < 400, "{filter}: {error}");
}

#[test]
fn numbers_keep_their_digits() {
    let body = r#"{"id":9007199254740993,"big":123456789012345678901234567890,"price":19.90}"#;
    assert_eq!(run(".", body).unwrap(), body);
    assert_eq!(run("[.id + 1, (.id | tostring)]", body).unwrap(), r#"[9007199254740994,"9007199254740993"]"#);
}

#[test]
fn guarded_built_ins_give_what_jq_gives() {
    for (filter, output) in [
        (r#"[.n * 2, "ab" * .n, {a: {b: 1}} * {a: {c: 2}}]"#, r#"[6,"ababab",{"a":{"b":1,"c":2}}]"#),
        (".n *= .n + 1", r#"{"n":12}"#),
        ("[range(.n), range(9; 5; -2)]", "[0,1,2,9,7]"),
        (r#"["[1]", "2"] | [(.[0] | fromjson), (.[1] | tonumber)]"#, "[[1],2]"),
        ("[range(20000)] | map(. * 2) | add", "399980000"),
    ] {
        assert_eq!(run(filter, r#"{"n":3}"#).unwrap(), output, "{filter}");
    }
}

#[test]
fn a_bad_filter_is_refused_with_its_place() {
    assert_fails("{id: .id,\n name: nmae}", "{}", "there is no filter `nmae` at line 2, column 8");
    assert_fails("{id: .id", "{}", "line 1, column 9");
    assert_fails(".a | | .b", "{}", "line 1, column 6");
}

#[test]
fn a_filter_cannot_read_the_environment_or_end_the_process() {
    assert_fails("env", "{}", "there is no filter `env`");
    assert_fails("$ENV", "{}", "there is no variable `$ENV`");
    assert_fails("halt", "{}", "halted");
}

#[test]
fn the_output_is_exactly_one_json_value() {
    assert_fails("select(.live)", "{}", "no value");
    assert_fails(".[]", "[1,2]", "more than one value");
    assert_fails("nan", "{}", "not JSON");
    assert_fails("{(1): 2}", "{}", "not JSON");
    assert_fails(".", "a=b", "the body is not JSON");
    assert_fails(". + 1", &format!("{:?}", "x".repeat(10_000)), "cannot calculate");
}

#[test]
fn a_runaway_filter_is_stopped() {
    assert_fails("def f: 1 + f; try f catch 0", "{}", "recursed too deeply");
    assert_fails("last(range(infinite))", "{}", "too many steps");
    assert_fails("def f: [.] | f; f", "{}", "too many steps");
}

#[test]
#[cfg(target_os = "linux")]
fn a_filter_that_doubles_a_value_is_stopped() {
    assert_fails("def f: . + . | f; f", r#""text""#, "too much memory");
}

#[test]
fn a_body_cannot_exhaust_the_stack_or_the_memory() {
    let deep = "[".repeat(1_000_000);
    assert_fails(".", &deep, "nested over 128 deep");
    assert_fails(".", &format!("#\"\n{deep}"), "not JSON");
    assert_fails("tonumber", &format!("{deep:?}"), "nested over 128 deep");
    let order = r#"{"price":"19.99","quantity":1000000000000}"#;
    assert_fails("{total: (.price * .quantity)}", order, "repeated too many times");
    assert_fails(".quantity *= .price", order, "repeated too many times");
    let deepest = "[".repeat(DEEPEST) + &"]".repeat(DEEPEST);
    assert_eq!(run("walk(.)", &deepest).unwrap(), deepest);
}
