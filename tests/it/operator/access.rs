//! The token, the two ports, and the description of the routes.

use std::os::unix::fs::PermissionsExt;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};

use crate::support::{Admin, Event, Store, TestApp, assert_mentions, on_both_stores, refusal};

on_both_stores!(a_generated_token_is_private_lasting_and_shared);

async fn a_generated_token_is_private_lasting_and_shared(store: Store) {
    let mut app = TestApp::on(store).nodes(2).start().await;
    let token = app.admin(0).await.token;
    let file =
        app.path(if store == Store::Redis { "trailhook-data/admin-token" } else { "data/admin-token" });
    assert_eq!((token.len(), file.metadata().unwrap().permissions().mode() & 0o777), (64, 0o600));
    assert!(!app.node(0).log().contains(&token));
    app.restart().await;
    for node in 0..2 {
        let admin = app.admin(node).await;
        assert_eq!(admin.token, token);
        assert_mentions(&admin.run(&["status"]), &["Nothing is pending"]);
    }
}

/// Each described method and path, with a value for each parameter of the path.
async fn described(admin: &Admin<'_>) -> Vec<(String, String)> {
    let description = admin.get("/api/openapi.json").await;
    let mut routes = Vec::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys();
        routes.extend(methods.map(|method| (method.to_uppercase(), path.replace(['{', '}'], ""))));
    }
    assert!(routes.len() >= 14, "{routes:?}");
    routes
}

#[tokio::test(flavor = "multi_thread")]
async fn no_route_answers_without_the_token_or_on_the_public_port() {
    let app = TestApp::on(Store::Sqlite).start().await;
    let admin = app.admin(0).await;
    let headers = |pairs: &[(&'static str, String)]| -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    };
    let wrong = [
        headers(&[]),
        headers(&[("authorization", format!("Bearer {}", &admin.token[1..]))]),
        headers(&[("cookie", format!("token={}", admin.token)), ("origin", "https://other.example".into())]),
    ];
    let mut routes = described(&admin).await;
    routes.extend(["/api/openapi.json", "/api/unknown"].map(|path| ("GET".into(), path.into())));
    routes.extend([
        ("POST".into(), "/api/destinations/app/pause".into()),
        ("OPTIONS".into(), "/api/purge".into()),
    ]);
    for (method, path) in routes {
        for headers in &wrong {
            let reply = admin.anonymous.request(&method, &path, headers.clone(), Bytes::new()).await.unwrap();
            assert_eq!(reply.status, 401, "{method} {path}");
            assert!(!reply.headers.contains_key("access-control-allow-origin"));
        }
        let right = headers(&[("authorization", format!("Bearer {}", admin.token))]);
        assert_eq!(
            app.node(0).request(&method, &path, right, Bytes::new()).await.unwrap().status,
            404,
            "{path}"
        );
    }
    assert_eq!(app.node(0).get("/metrics").await.status, 404);
    assert_eq!(admin.get("/api/status").await["destinations"][0]["paused"], false);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_description_matches_the_routes() {
    let app = TestApp::on(Store::Sqlite).start().await;
    let admin = app.admin(0).await;
    let routes = described(&admin).await;
    for (_, path) in &routes {
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
            let reply = admin.request(method, path, Value::Null).await;
            let is_served = reply.status != 405 && !reply.body.contains("no such route");
            assert_eq!(
                is_served,
                routes.contains(&(method.into(), path.clone())),
                "{method} {path}: {}",
                reply.body
            );
        }
    }
    let description = admin.get("/api/openapi.json").await;
    let text = description.to_string();
    for name in text.split("#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(description["components"]["schemas"][name].is_object(), "{name} is not defined");
    }
    let manual = include_str!("../../../docs/api.md");
    for path in description["paths"].as_object().unwrap().keys() {
        assert!(manual.contains(path), "docs/api.md lacks {path}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_request_names_its_cause() {
    let app = TestApp::on(Store::Sqlite).start().await;
    let admin = app.admin(0).await;
    for (method, path, body, status, cause) in [
        ("GET", "/api/events?limit=0", Value::Null, 400, "limit"),
        ("GET", "/api/events?typ=x", Value::Null, 400, "typ"),
        ("GET", "/api/events?since=yesterday", Value::Null, 400, "expected a time"),
        ("GET", "/api/dead?cursor=xyz", Value::Null, 400, "cursor"),
        ("GET", "/api/pending?destination=ap", Value::Null, 404, "there are: app"),
        ("GET", "/api/trace?id=nothing", Value::Null, 404, "nothing"),
        ("GET", "/api/payloads/ref_9_1_1", Value::Null, 404, "another store"),
        ("POST", "/api/dead/discard", json!({}), 400, "say which"),
        ("POST", "/api/dead/discard", json!({"all": true, "destinaton": "app"}), 400, "destinaton"),
        ("POST", "/api/purge", json!({"source": "stripe"}), 400, "tenant"),
        ("POST", "/api/purge", json!({"tenant": ""}), 400, "empty"),
        ("POST", "/api/destinations/ap/pause", Value::Null, 404, "there are: app"),
    ] {
        let reply = admin.request(method, path, body).await;
        assert_eq!(reply.status, status, "{path}: {}", reply.body);
        assert_mentions(
            serde_json::from_str::<Value>(&reply.body).unwrap()["error"].as_str().unwrap(),
            &[cause],
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_need_the_token_and_no_other_secret() {
    let setup =
        TestApp::on(Store::Sqlite).config("admin_token = '${TOKEN}'\nsources.stripe.secret = '${STRIPE}'");
    let mut app = setup.env("TOKEN", "a-chosen-token").env("STRIPE", "whsec_x").start().await;
    app.send(&Event::version("a", 1)).await;
    let admin = app.admin(0).await;
    assert_eq!(admin.token, "", "no token is generated");
    let mut status = admin.command(&["status"]);
    assert!(status.env_remove("STRIPE").output().unwrap().status.success());
    assert_mentions(&refusal(status.env_remove("TOKEN")), &["admin_token", "TOKEN"]);
    assert_mentions(&refusal(status.env("TRAILHOOK_ADMIN_TOKEN", "another")), &["refused the admin token"]);
    assert!(status.env("TRAILHOOK_ADMIN_TOKEN", "a-chosen-token").output().unwrap().status.success());
    let public = format!("http://{}", app.node(0).address);
    assert_mentions(&refusal(&mut admin.command(&["status", "--admin-url", &public])), &["not an admin API"]);

    app.edit_config("admin_token = 'rotated'");
    assert_mentions(&app.node(0).reload().await, &["admin_token", "restart"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_manual_lists_every_command() {
    let help = String::from_utf8(crate::support::trailhook().arg("--help").output().unwrap().stdout).unwrap();
    let commands =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> =
        commands.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help").collect();
    assert!(names.contains(&"trace"), "{help}");
    for name in names {
        assert!(
            include_str!("../../../docs/cli.md").contains(&format!("`{name}")),
            "docs/cli.md lacks {name}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_host_programs_admin_router_guards_its_own_routes_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let config = format!(
        "store = {:?}\nsources.generic.secret = 'secret'\ndestinations.app.url = 'http://app.invalid'",
        folder.path()
    );
    let trailhook = trailhook::Trailhook::builder(trailhook::Config::from_toml(&config).unwrap());
    let admin = trailhook.build().await.unwrap().admin_router("token");
    let host = axum::Router::new().route("/own", axum::routing::get("own")).nest("/trailhook", admin);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = crate::support::Sender::new(listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, host).into_future());
    let token = HeaderMap::from_iter([(http::header::AUTHORIZATION, "Bearer token".parse().unwrap())]);
    for path in ["/trailhook/api/status", "/trailhook/metrics"] {
        assert_eq!(client.get(path).await.status, 401);
        assert_eq!(client.request("GET", path, token.clone(), Bytes::new()).await.unwrap().status, 200);
    }
    assert_eq!([client.get("/own").await.status, client.get("/other").await.status], [200, 404]);
}
