//! Managing endpoints, over HTTP and from the command line.

use std::net::TcpListener;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{ENDPOINT_SECRET, KEY, event, fields, platform, register, verifies, wait_for_count, with};
use crate::support::{Answer, Store, assert_mentions, block_on, on_both_stores};

on_both_stores!(
    an_endpoint_is_created_read_changed_and_deleted_on_any_node,
    concurrent_creates_leave_an_account_ten_active_endpoints,
    a_rotated_secret_signs_until_its_overlap_ends,
    a_test_event_is_tried_once_and_listed,
);

const ACME: &str = "/api/accounts/acme/endpoints";

async fn an_endpoint_is_created_read_changed_and_deleted_on_any_node(store: Store) {
    let mut app = platform(store).nodes(2).start().await;
    let path = register(&app.admin(0).await, "acme", with(fields(&app, "/in"), "events", ["item.*"])).await;
    app.restart().await;
    let (one, other) = (app.admin(0).await, app.admin(1).await);
    let created = other.get(&path).await;
    assert_eq!([&created["url"], &created["events"]], [&fields(&app, "/in")["url"], &json!(["item.*"])]);
    assert_eq!(one.get(ACME).await, json!({"endpoints": [created]}));

    let changed = one.call("PATCH", &path, json!({"active": false, "description": "billing"})).await;
    assert_eq!([&changed["active"], &changed["url"]], [&json!(false), &created["url"]]);
    assert_eq!(other.get(&path).await, changed);
    let accounts = json!([{"account": "acme", "endpoints": 1, "active": 0}]);
    assert_eq!(other.get("/api/accounts").await["accounts"], accounts);
    let replaced = other.call("PUT", &path, with(fields(&app, "/new"), "active", true)).await;
    assert_eq!(one.get(&path).await["url"], fields(&app, "/new")["url"]);

    let foreign = path.replace("acme", "globex");
    let rotation = json!({"secret": ENDPOINT_SECRET});
    for (method, rest, body) in [
        ("GET", "", Value::Null),
        ("PATCH", "", json!({"active": false})),
        ("DELETE", "", Value::Null),
        ("POST", "/rotate", rotation),
        ("POST", "/test", Value::Null),
        ("GET", "/attempts", Value::Null),
    ] {
        assert_eq!(
            one.request(method, &format!("{foreign}{rest}"), body).await.status,
            404,
            "{method} {rest}"
        );
    }
    assert_eq!(one.anonymous.get(&path).await.status, 401);

    assert_eq!(one.request("DELETE", &path, Value::Null).await.status, 204);
    assert_eq!(other.request("GET", &path, Value::Null).await.status, 404);
    assert_eq!(other.get(ACME).await, json!({"endpoints": []}));
    assert_eq!(other.get("/api/accounts").await["accounts"], json!([]));
    let all_said = format!("{created}{changed}{replaced}{}{}", app.node(0).log(), app.node(1).log());
    assert!(!all_said.contains(&ENDPOINT_SECRET[6..]));
}

async fn concurrent_creates_leave_an_account_ten_active_endpoints(store: Store) {
    let app = platform(store).nodes(2).start().await;
    let admins = [app.admin(0).await, app.admin(1).await];
    let creates = (0..30).map(|index| admins[index % 2].request("POST", ACME, fields(&app, "/in")));
    let mut statuses: Vec<_> = join_all(creates).await.iter().map(|reply| reply.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [&[201; 10][..], &[422; 20]].concat());

    let [admin, _] = &admins;
    let listed = admin.get(ACME).await["endpoints"].take();
    assert_eq!(listed.as_array().unwrap().len(), 10);
    let first = format!("{ACME}/{}", listed[0]["id"].as_str().unwrap());
    admin.call("PATCH", &first, json!({"active": false})).await;
    register(admin, "acme", fields(&app, "/in")).await;
    assert_eq!(admin.request("PATCH", &first, json!({"active": true})).await.status, 422);
    register(admin, "globex", fields(&app, "/in")).await;
}

async fn a_rotated_secret_signs_until_its_overlap_ends(store: Store) {
    let app = platform(store).nodes(2).start().await;
    let admin = app.admin(1).await;
    let path = register(&admin, "acme", fields(&app, "/in")).await;
    let (second, third) = ("the second secret", "the third secret!");
    let signers = async |count: usize| {
        app.send(&event("acme", &count.to_string())).await;
        let received = app.receiver.wait_for(count).await.pop().unwrap();
        [KEY, second.as_bytes(), third.as_bytes()].map(|key| verifies(&received, key))
    };
    let rotated = admin.post(&format!("{path}/rotate"), json!({"secret": second})).await;
    assert!(rotated["overlap_until"].is_string() && !rotated.to_string().contains(second));
    assert_eq!(signers(1).await, [true, true, false]);
    admin.post(&format!("{path}/rotate"), json!({"secret": third, "overlap": "300ms"})).await;
    admin.wait_for(&path, "/overlap_until", Value::Null).await;
    tokio::time::sleep(super::QUIET).await;
    assert_eq!(signers(2).await, [false, false, true]);
}

async fn a_test_event_is_tried_once_and_listed(store: Store) {
    let app = platform(store).config("endpoints.retries = ['10ms']").start().await;
    let admin = app.admin(0).await;
    let path = register(&admin, "acme", with(fields(&app, "/in"), "events", ["invoice.paid"])).await;
    let other = register(&admin, "acme", fields(&app, "/other")).await;
    let (test, attempts) = (format!("{path}/test"), format!("{path}/attempts"));
    app.receiver.answer_next([Answer::status(500).body(format!("bad {ENDPOINT_SECRET}"))]);
    let failing = admin.post(&test, Value::Null).await;
    admin.wait_for(&attempts, "/attempts/0/status", 500).await;
    admin.post(&test, Value::Null).await;
    let listed = admin.wait_for(&attempts, "/attempts/0/result", "delivered").await["attempts"].take();
    assert_eq!(
        [&listed[1]["object"]["id"], &listed[1]["detail"]],
        [&failing["event_id"], &json!("bad [redacted]")]
    );

    let received = app.exactly(2).await;
    assert!(verifies(&received[1], KEY) && received[1].json()["type"] == "endpoint.test");
    assert_eq!(listed[0]["delivery_id"], received[1].header("webhook-id"));
    assert_eq!(admin.get(&format!("{attempts}?limit=1")).await["attempts"], json!([listed[0]]));
    assert_eq!(admin.get(&format!("{other}/attempts")).await["attempts"], json!([]));
    assert_eq!(wait_for_count(&admin, "@endpoints", "pending", 0).await["dead"], 0);
    admin.call("PATCH", &path, json!({"active": false})).await;
    assert_eq!(admin.request("POST", &test, Value::Null).await.status, 409);
}

#[tokio::test]
async fn a_bad_field_is_refused_by_name_and_changes_nothing() {
    let app = platform(Store::Sqlite).start().await;
    let admin = app.admin(0).await;
    let path = register(&admin, "acme", fields(&app, "/in")).await;
    let (before, address) = (admin.get(ACME).await, app.receiver.address);
    for (name, value, cause) in [
        ("url", json!(format!("http://{address}/in")), "HTTPS"),
        ("url", json!(format!("{address}/in")), "HTTPS"),
        ("url", json!(format!("https://ada:hunter2@{address}/")), "password"),
        ("url", json!(format!("https://{address}/a\r\nb")), "control character"),
        ("secret", json!("hunter2-hunter2"), "16 characters"),
        ("secret", json!("hunter2-hunter2-hunter2\n"), "control character"),
        ("secret", json!(2222222222222222222_u64), "expected a string"),
        ("events", json!([""]), "`events`"),
        ("events", json!("item.updated"), "events"),
        ("evnets", json!([]), "evnets"),
    ] {
        let body = with(fields(&app, "/in"), name, value);
        for reply in
            [admin.request("POST", ACME, body.clone()).await, admin.request("PATCH", &path, body).await]
        {
            assert_eq!(reply.status, 400, "{name}: {}", reply.body);
            assert_mentions(&reply.body, &[cause]);
            assert!(!reply.body.contains("hunter2") && !reply.body.contains("2222222"), "{}", reply.body);
        }
    }
    for missing in ["url", "secret"] {
        let reply = admin.request("POST", ACME, with(fields(&app, "/in"), missing, Value::Null)).await;
        assert_mentions(&reply.body, &[missing, "required"]);
    }
    assert_eq!(admin.get(ACME).await, before);
}

#[tokio::test]
async fn the_guard_refuses_loopback_at_creation_and_again_when_dialling() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let at = |host: &str| json!({"url": format!("https://{host}:{port}/"), "secret": ENDPOINT_SECRET});
    let mut app = platform(Store::Sqlite).config("endpoints.retries = []").start().await;
    let mut paths = Vec::new();
    for host in ["127.0.0.1", "localhost"] {
        paths.push(register(&app.admin(0).await, "acme", at(host)).await);
    }
    app.edit_config("endpoints.allow_networks = []");
    assert_mentions(&app.node(0).reload().await, &["reloaded"]);

    let admin = app.admin(0).await;
    for host in ["127.0.0.1", "localhost", "LocalHost.", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        for reply in
            [admin.request("POST", ACME, at(host)).await, admin.request("PUT", &paths[0], at(host)).await]
        {
            assert_eq!(reply.status, 400, "{host}");
            assert_mentions(&reply.body, &["loopback", "allow_networks"]);
        }
    }
    app.send(&event("acme", "a")).await;
    for path in paths {
        let listed = admin.wait_for(&format!("{path}/attempts"), "/attempts/0/result", "dead").await;
        assert_mentions(&listed["attempts"][0]["detail"].to_string(), &["loopback"]);
    }
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn accounts_are_listed_in_pages_and_by_prefix() {
    let app = platform(Store::Sqlite).start().await;
    let admin = app.admin(0).await;
    for account in ["b2", "a", "b1", "c", "b3"] {
        register(&admin, account, fields(&app, "/in")).await;
    }
    let page = async |query: &str| {
        let page = admin.get(&format!("/api/accounts?{query}")).await;
        let names = page["accounts"].as_array().unwrap().iter().map(|each| each["account"].as_str().unwrap());
        (names.collect::<Vec<_>>().join(" "), page["next"].clone())
    };
    assert_eq!(page("prefix=b&limit=2").await, ("b1 b2".into(), json!("b2")));
    assert_eq!(page("prefix=b&limit=2&cursor=b2").await, ("b3".into(), Value::Null));
    assert_eq!(page("cursor=a").await, ("b1 b2 b3 c".into(), Value::Null));
}

#[test]
fn the_command_line_manages_endpoints() {
    block_on(async {
        let saved_on_windows = format!("\u{feff}{ENDPOINT_SECRET}\r\n");
        let app = platform(Store::Sqlite).file("secret.txt", &saved_on_windows).start().await;
        let admin = app.admin(0).await;
        let with_secret = |args: &[&str]| {
            let secret = std::fs::File::open(app.path("secret.txt")).unwrap();
            let output = admin.command(args).arg("--json").stdin(secret).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            serde_json::from_slice::<Value>(&output.stdout).unwrap()
        };
        let (account, url) = ("acme/eu 1", format!("https://{}/in", app.receiver.address));
        let created = with_secret(&["endpoints", "create", account, &url, "--events", "a.*, b"]);
        assert_eq!(created["events"], json!(["a.*", "b"]));
        let id = created["id"].as_str().unwrap();
        let run = |verb| admin.try_run(&["endpoints", verb, account, id]);

        admin.run(&["endpoints", "update", account, id, "--description", "red \u{1b}[31m"]);
        assert_mentions(&admin.run(&["endpoints", "list"]), &[account]);
        assert_mentions(&admin.run(&["endpoints", "list", account]), &[id, "active", &url, "red \\u{1b}"]);
        app.receiver.answer_next([Answer::status(418)]);
        assert_eq!([run("test").code, run("test").code], [1, 0]);
        assert!(verifies(&app.receiver.received()[1], KEY));
        assert_mentions(&run("attempts").stdout, &["418", "delivered"]);
        assert_eq!(with_secret(&["endpoints", "rotate", account, id, "--overlap", "1h"])["id"], id);
        assert_mentions(&run("disable").stdout, &["disabled"]);
        assert_mentions(&run("enable").stdout, &["active"]);
        assert_eq!([run("delete").code, run("show").code], [0, 1]);
    });
}
