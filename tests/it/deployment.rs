//! The files that deploy Trailhook hold settings that it accepts.

use crate::support::{Event, Node, SECRET, Store, TestApp, assert_mentions};

const COMPOSE: &str = include_str!("../../docker-compose.yml");

#[tokio::test]
async fn the_compose_files_redis_and_configuration_deliver_an_event() {
    let arguments =
        COMPOSE.lines().find_map(|line| line.trim().strip_prefix("command: redis-server ")).unwrap();
    let redis = crate::support::redis::Redis::with_arguments(&arguments.split(' ').collect::<Vec<_>>());
    let setup =
        TestApp::on(Store::Sqlite).file("trailhook.toml", include_str!("../../deploy/trailhook.toml"));
    let mut serve = setup.command(&["serve", "--listen", "127.0.0.1:0"]);
    serve.envs([("TRAILHOOK_STORE", redis.url()), ("FORWARD_URL", setup.receiver.url())]);
    serve.envs([
        ("TRAILHOOK_ADMIN_LISTEN", "127.0.0.1:0"),
        ("PROVIDER", "generic"),
        ("WEBHOOK_SECRET", SECRET),
    ]);
    let node = Node::start(serve).await;
    node.send(&Event::raw("generic", "{}").to("main")).await;
    assert_eq!(setup.receiver.wait_for(1).await[0].body, "{}");
}

#[test]
fn the_kubernetes_manifests_configuration_is_valid() {
    let manifest = include_str!("../../deploy/kubernetes.yaml");
    let (file, _) = manifest.split_once("trailhook.toml: |\n").unwrap().1.split_once("---").unwrap();
    let mut file = file.replace("${TRAILHOOK_STORE}", "redis://redis");
    for variable in ["${ADMIN_TOKEN}", "${WEBHOOK_SECRET}"] {
        file = file.replace(variable, SECRET);
    }
    trailhook::Config::from_toml(&file).unwrap();
}

#[tokio::test]
async fn the_health_check_follows_the_server() {
    let mut app = TestApp::on(Store::Sqlite).start().await;
    let mut health = app.command(&["health"]);
    health.env("TRAILHOOK_LISTEN", app.node(0).address.to_string());
    assert_eq!(health.output().unwrap().status.code(), Some(0));
    app.nodes[0].signal(rustix::process::Signal::STOP);
    let output = health.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&String::from_utf8_lossy(&output.stdout), &["not ready"]);
    app.nodes[0].kill();
}
