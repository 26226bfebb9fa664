//! Starting, reloading and stopping `trailhook serve`.

use std::net::TcpListener;

use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{
    Answer, Event, Node, Receiver, SECRET, Store, TestApp, assert_mentions, eventually, on_both_stores,
    refusal, versions,
};

on_both_stores!(
    sigterm_lets_a_run_finish_and_keeps_what_is_pending,
    a_run_cut_off_by_the_drain_deadline_keeps_its_attempt,
    sighup_reloads_without_dropping_a_request,
    work_waits_for_a_destination_that_has_left_the_file,
);

const SOURCE: &str = "[sources.app]\nsecret = 'a-long-secret'\n";

#[tokio::test]
async fn a_wrong_configuration_exits_2_with_the_place_and_the_fix() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let (free, refusing) = ("listen = '127.0.0.1:0'", Receiver::down());
    let silent = refusing.address.to_string();
    for (start, said) in [
        (format!("{free}\n{SOURCE}windw = '1s'"), &["trailhook.toml:5", "windw", "window"][..]),
        (format!("{free}\n[sources.app]\nsecret = '${{NOT_SET}}'"), &["trailhook.toml:4", "NOT_SET"]),
        (
            format!("{free}\n{SOURCE}window = '10s'\nmax_wait = '5s'"),
            &["trailhook.toml:", "window", "max_wait"],
        ),
        (format!("{free}\n[sources.app]\nsecret = ''"), &["trailhook.toml:4", "empty"]),
        (format!("{free}\nstore = 'redis://:hunter2@{silent}'\n{SOURCE}"), &[&silent, "store"]),
        (format!("listen = '{taken}'\n{SOURCE}"), &[&taken, "another port in `listen`"]),
    ] {
        let file =
            format!("admin_listen = '127.0.0.1:0'\n{start}\n[destinations.app]\nurl = 'http://{silent}'");
        let message =
            refusal(&mut TestApp::on(Store::Sqlite).file("trailhook.toml", &file).command(&["serve"]));
        assert_mentions(&message, said);
        assert!(!message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn a_provider_a_url_and_a_secret_need_no_file() {
    let setup = TestApp::on(Store::Sqlite).env("TRAILHOOK_ADMIN_LISTEN", "127.0.0.1:0");
    let args =
        ["serve", "--provider", "github", "--forward", &setup.receiver.url(), "--listen", "127.0.0.1:0"];
    assert_mentions(&refusal(&mut setup.command(&args)), &["TRAILHOOK_SECRET"]);
    let setup = setup.env("TRAILHOOK_SECRET", SECRET);
    let (node, ping) = (Node::start(setup.command(&args)).await, Event::github("ping", "{}"));
    node.send(&ping).await;
    assert_eq!(
        setup.receiver.wait_for(1).await[0].headers["x-hub-signature-256"],
        ping.headers["x-hub-signature-256"]
    );
}

async fn wait_until_refused(node: &Node) {
    eventually("the port to close", || std::net::TcpStream::connect(node.address).err()).await;
}

async fn sigterm_lets_a_run_finish_and_keeps_what_is_pending(store: Store) {
    let mut app = TestApp::on(store).prompt().start().await;
    let gate = app.receiver.hold_next();
    app.send(&Event::version("a", 1)).await;
    app.receiver.wait_for(1).await;
    app.send(&Event::version("a", 2)).await;
    app.node(0).signal(Signal::TERM);
    wait_until_refused(app.node(0)).await;
    assert_eq!(app.exactly(1).await[0].ended, None);
    gate.open();
    assert!(app.nodes[0].wait_for_exit().await.success());
    app.revive(0).await;
    let received = app.exactly(2).await;
    assert_eq!((versions(&received), received[1].header("trailhook-collapsed")), (vec![1, 2], "1"));
}

async fn a_run_cut_off_by_the_drain_deadline_keeps_its_attempt(store: Store) {
    // With so long a lease, only a claim that was given back can run again.
    let config = "drain = '100ms'\nlease = '5m'\ndestinations.app.retries = []";
    let mut app = TestApp::on(store).prompt().config(config).start().await;
    app.receiver.answer_next([Answer::never()]);
    app.send(&Event::version("a", 1)).await;
    app.receiver.wait_for(1).await;
    app.restart().await;
    assert_eq!(app.exactly(2).await[1].header("trailhook-attempt"), "1");
}

#[tokio::test]
async fn a_request_that_has_begun_is_stored_despite_sigterm() {
    let mut app = TestApp::on(Store::Sqlite).prompt().start().await;
    let event = Event::version("a", 1);
    let mut silent = tokio::net::TcpStream::connect(app.node(0).address).await.unwrap();
    let mut socket = tokio::net::TcpStream::connect(app.node(0).address).await.unwrap();
    let head = event.head(&format!("content-length: {}\r\nexpect: 100-continue", event.body.len()));
    socket.write_all(head.as_bytes()).await.unwrap();
    socket.read_u8().await.unwrap();
    app.node(0).signal(Signal::TERM);
    wait_until_refused(app.node(0)).await;
    socket.write_all(&event.body).await.unwrap();
    silent.write_all(&Event::version("b", 1).whole()).await.unwrap();
    for mut connection in [socket, silent] {
        let mut replies = String::new();
        connection.read_to_string(&mut replies).await.unwrap();
        assert_mentions(&replies, &["202 Accepted"]);
    }
    assert!(app.nodes[0].wait_for_exit().await.success());
    app.revive(0).await;
    app.exactly(2).await;
}

async fn sighup_reloads_without_dropping_a_request(store: Store) {
    let mut app = TestApp::on(store).prompt().start().await;
    let (sender, (stop, mut stopped)) = ((*app.nodes[0]).clone(), tokio::sync::oneshot::channel());
    let stream = tokio::spawn(async move {
        let mut sent = 0;
        while stopped.try_recv().is_err() {
            sent += 1;
            sender.send(&Event::version(&sent.to_string(), sent as u64)).await;
        }
        sent
    });
    for turn in 1..=5 {
        app.receiver.wait_for(turn * 5).await;
        app.edit_config(&format!("destinations.app.url = '{{receiver}}/{turn}'"));
        assert_mentions(&app.node(0).reload().await, &["reloaded"]);
    }
    stop.send(()).unwrap();
    let sent = stream.await.unwrap();
    app.exactly(sent).await;
    app.edit_config("sources.added = { secret = 'the-new-secret', window = '10ms' }");
    app.node(0).reload().await;
    app.send(&Event::version("a", 1).to("added").signed_with("the-new-secret")).await;
    assert_eq!(app.exactly(sent + 1).await[sent].path, "/5");
}

#[tokio::test]
async fn a_bad_file_leaves_the_old_configuration_running() {
    for (edit, cause) in [
        ("sources.generic.windw = '1s'", "windw"),
        ("destinations.app.transform = '{'", "transform"),
        ("listen = '127.0.0.1:1'", "restart"),
        ("store = 'elsewhere'", "restart"),
    ] {
        let mut app = TestApp::on(Store::Sqlite).prompt().start().await;
        app.edit_config("destinations.app.url = '{receiver}/new'");
        app.edit_config(edit);
        assert_mentions(&app.node(0).reload().await, &["kept the old configuration", cause]);
        app.send(&Event::version("a", 1)).await;
        assert_eq!(app.receiver.wait_for(1).await[0].path, "/app");
    }
}

async fn work_waits_for_a_destination_that_has_left_the_file(store: Store) {
    let config =
        "destinations.app.retries = ['1s']\ndestinations.other = { url = '{receiver}', events = ['none'] }";
    let mut app = TestApp::on(store).prompt().config(config).start().await;
    let gate = crate::support::Gate::default();
    app.receiver.answer_next([Answer::status(500).behind(&gate)]);
    app.send(&Event::version("a", 1)).await;
    app.receiver.wait_for(1).await;
    app.remove_from_config("destinations", "app");
    assert_mentions(&app.node(0).reload().await, &["reloaded"]);
    gate.open();
    tokio::time::sleep(std::time::Duration::from_millis(1_200)).await;
    app.exactly(1).await;
    app.edit_config("destinations.app.url = '{receiver}/back'");
    app.node(0).reload().await;
    assert_eq!(app.exactly(2).await[1].path, "/back");
}
