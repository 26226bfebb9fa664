//! The parsers here against `serde_json`'s tree, on damaged input.

use serde_json::{Value, json};

use super::*;
use crate::event::{Headers, Payload};
use crate::fuzz::mutations;

const DOCUMENTS: &[&str] = &[
    r#"{"a":{"b":1,"c":[2,{"b":"x\n"}]},"b":null,"c":[[true],"é"]}"#,
    "{ \"c\" : 1.5 ,\r\n \"a\" : { } , \"\\u0062\" : { \"a\" : [ ] } }\n",
    r#"[{"a":9007199254740993},{"a":{"b":{"c":"100% a+b&c"}}}]"#,
];
const WORDS: &[&str] = &[
    "\"a\":1,",
    "\"b\":{},",
    "\"a\":{\"b\":[]},",
    "\"c\":null,",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "\"",
    "\\",
    " ",
    "0",
    "1e999",
    "null",
    "\\ud800",
    "\u{feff}",
    "%",
    "%2",
    "+",
    "&",
];

fn json_payload(body: &[u8]) -> Payload {
    Payload { headers: Headers::default(), body: body.to_vec().into() }
}

fn tree(json: impl AsRef<[u8]>) -> Option<Value> {
    serde_json::from_slice(json.as_ref()).ok()
}

#[test]
fn the_picker_finds_what_a_tree_holds() {
    let names = ["a", "a.b", "a.c.1.b", "a.c.0", "b.a", "c.0.0", "c.1", "0.a", "1.a.b.c", "1.a.b"];
    let paths = names.map(|name| Path::parse(name).unwrap());
    let picker = Picker::new(&paths);
    mutations(DOCUMENTS, WORDS, |json| {
        let picked = picker.pick(json);
        let Some(whole) = tree(json) else {
            // What is skipped is not checked for UTF-8, nor a name for control characters.
            let is_plain = json.iter().all(|byte| (b' '..=b'~').contains(byte));
            return assert!(!is_plain || picked.is_some() == raw::whole(json).is_some());
        };
        let picked = picked.unwrap();
        for (name, path) in names.iter().zip(&paths) {
            let expected = whole.pointer(&format!("/{}", name.replace('.', "/")));
            assert_eq!(picked.get(path).map(|raw| tree(raw).unwrap()).as_ref(), expected, "{name}");
        }
    });
}

#[test]
fn a_splice_changes_one_member_of_a_body_or_a_form() {
    let encode = |json: &&str| {
        format!("x=1&payload={}&y", String::from_iter(form_urlencoded::byte_serialize(json.as_bytes())))
    };
    let forms: Vec<String> = DOCUMENTS.iter().map(encode).collect();
    let samples: Vec<&str> = forms.iter().map(String::as_str).chain(DOCUMENTS.iter().copied()).collect();
    let headers = Headers::from_pairs([("content-type", b"application/x-www-form-urlencoded".as_slice())]);
    let (path, value) = (Path::parse("a.b").unwrap(), json!({"&": "+%41"}));
    mutations(&samples, WORDS, |body| {
        let payload = Payload { headers: headers.clone(), ..json_payload(body) };
        let edited = with_member(&payload, &path, &value.to_string());
        assert_eq!(
            raw::elements(raw::whole(&join_batch(std::slice::from_ref(&payload)).body).unwrap())
                .unwrap()
                .len(),
            1
        );
        let Some(mut expected) = tree(json_of(&payload)) else { return };
        let Some(parent) = expected.get_mut("a").and_then(Value::as_object_mut) else {
            return assert_eq!(edited, None);
        };
        parent.insert("b".into(), value.clone());
        assert_eq!(tree(json_of(&edited.unwrap())), Some(expected));
    });
}

#[test]
fn merged_old_values_are_those_of_a_merge_of_trees() {
    fn fill(oldest: &mut Value, newer: &Value) {
        let (Some(oldest), Some(newer)) = (oldest.as_object_mut(), newer.as_object()) else { return };
        for (name, value) in newer {
            fill(oldest.entry(name).or_insert_with(|| value.clone()), value);
        }
    }
    mutations(&DOCUMENTS[..2], WORDS, |json| {
        let Some(changes) = raw::whole(json).filter(|raw| raw.starts_with('{')) else { return };
        changed_leaves(changes);
        links(&[(DOCUMENTS[0], changes), (changes, DOCUMENTS[0])]);
        for pair in [[changes, DOCUMENTS[0]], [DOCUMENTS[0], changes]] {
            let merged = merge_old_values(&pair);
            let [Some(mut expected), Some(newer)] = pair.map(tree) else { return };
            fill(&mut expected, &newer);
            assert_eq!(tree(&merged), Some(expected));
        }
    });
}

#[test]
fn any_text_is_a_template_and_plain_text_stays_as_it_is() {
    let payload = json_payload(DOCUMENTS[0].as_bytes());
    let samples = ["{a.b}/{type}?x={header:X-A|a.c[0]}", r#"{{a}} ${b} {["a"].b} {"k":{c.1}}"#];
    mutations(&samples, &["{", "}", "{{", "}}", "|", ".", "[", "]", "\"", "$", "é", "header:"], |text| {
        let text = String::from_utf8_lossy(text);
        let template = Template::for_destination(&text);
        let _ = template.pieces(&payload, "t");
        assert!(text.contains("{{") || template.as_literal().is_none_or(|literal| literal == text));
        if let Some(template) = Template::for_source(&text) {
            let picker = Picker::new(template.fields().filter_map(Field::path));
            template.name(&Fields::read(&picker, &payload.headers, &payload.body));
        }
    });
}
