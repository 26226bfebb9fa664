//! One Redis server that misbehaves, or that two writers share.

use std::sync::atomic::Ordering::SeqCst;

use super::proxy::Proxy;
use super::*;

#[tokio::test]
async fn commits_go_on_after_a_script_flush_and_a_restart() {
    let mut redis = Redis::start();
    let store = Fixture::open(&redis.url()).await;
    store.apply(commit_of([create("a")])).await;
    redis.run::<()>("SCRIPT FLUSH");
    store.apply(commit_of([create("b")])).await;
    redis.kill();
    let commit = commit_of([create("c")]);
    assert!(store.commit(&commit).await.is_err() && store.store.check().await.is_err());
    redis.restart();
    store.apply_eventually(commit).await;
    assert_eq!(store.shared().names("", None, 9).await.unwrap(), ["a", "b", "c"].map(name));
}

#[tokio::test]
async fn a_commit_whose_reply_was_lost_is_known_again_under_a_later_write() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port).await;
    let (store, other) = (Fixture::open(&proxy.url()).await, Fixture::open(&redis.url()).await);
    let commit = Commit { counters: vec![("seen".into(), 1)], ..commit_of([create("a")]) };
    proxy.mischief.replies_to_drop.store(2, SeqCst);
    assert!(store.commit(&commit).await.is_err());
    let later = other.apply(commit_of([put("a", commit.id, "later")])).await;
    store.apply_eventually(commit).await;
    assert_eq!(store.record("a").await.unwrap().version, later);
    assert_eq!(store.counters().await.unwrap(), [("seen".into(), 1)]);
}

#[tokio::test]
async fn a_full_server_refuses_new_events_whole_and_can_still_be_drained() {
    let redis = Redis::start();
    let store = Fixture::open(&redis.url()).await;
    let waiting = |id| Write { due: vec![moved(queue("app", ""), None, Some(1))], ..create(id) };
    let first = store.apply(Commit { writes: vec![waiting("a")], ..block_of("bodies", &[], 1) }).await;
    redis.run::<()>("CONFIG SET maxmemory 1");
    let keys: usize = redis.run("DBSIZE");
    let refused = Commit { writes: vec![waiting("b")], ..block_of("bodies", &[], 1) };
    assert!(store.commit(&refused).await.unwrap_err().to_string().contains("OOM"));
    assert!(store.store.check().await.is_err());
    assert_eq!(redis.run::<usize>("DBSIZE"), keys);

    let restarted = Fixture::open(&redis.url()).await;
    let finish = Write { due: vec![moved(queue("app", ""), Some(1), None)], ..put("a", first, "done") };
    restarted.apply(Commit { writes: vec![finish], pins: vec![(first, -1)], ..block_of("", &[], 0) }).await;
    restarted.delete_blocks(&[first]).await.unwrap();
    assert_eq!(store.block_parts(&[first], Part::Bodies).await.unwrap(), [None]);
    redis.run::<()>("CONFIG SET maxmemory 0");
    store.apply(refused).await;
}

#[tokio::test]
async fn a_repeated_loser_holds_the_next_write_for_a_moment() {
    let redis = Redis::start();
    let (slow, fast) = (Fixture::open(&redis.url()).await, Fixture::open(&redis.url()).await);
    let mut version = fast.apply(commit_of([create("hot")])).await;
    let lose = async || slow.commit(&commit_of([Write { reserve: true, ..create("hot") }])).await.unwrap();
    // On a busy machine a reservation can run out before it is seen.
    until("the faster writer to be held", async || {
        assert_ne!(lose().await, CommitOutcome::Committed);
        let commit = commit_of([put("hot", version, "fast")]);
        match fast.commit(&commit).await.unwrap() {
            CommitOutcome::Conflicts(conflicts) => return conflicts[0].reserved,
            CommitOutcome::Committed => version = commit.id,
        }
        false
    })
    .await;
    let won = slow.apply(commit_of([put("hot", version, "slow")])).await;
    let version = fast.apply(commit_of([put("hot", won, "fast")])).await;

    lose().await;
    let attempt = async || fast.commit(&commit_of([put("hot", version, "fast")])).await.unwrap();
    until("an unused reservation to end", async || attempt().await == CommitOutcome::Committed).await;
}

#[tokio::test]
async fn time_comes_from_the_server_and_its_steps_show() {
    let redis = Redis::start();
    let proxy = Proxy::to(redis.port).await;
    proxy.mischief.clock_shift.store(-7_200, SeqCst);
    let store = open_at(&proxy.url()).await.unwrap();
    assert!(store.now() < Timestamp::now() - Duration::from_secs(7_199));
    let stepped = Instant::now();
    proxy.mischief.clock_shift.store(7_200, SeqCst);
    until("the step", async || store.now() > Timestamp::now() + Duration::from_secs(7_000)).await;
    assert!(store.clock_steady_for() <= stepped.elapsed());
}
