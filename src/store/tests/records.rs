use futures_util::future::join_all;

use super::*;

on_every_store!(
    bytes_come_back_as_they_were_written,
    one_of_many_racers_wins,
    a_conflict_changes_nothing_and_gives_every_current_record,
    a_deleted_record_can_be_created_again_but_not_updated,
    a_repeated_commit_is_applied_once,
    a_commit_may_hold_more_values_than_lua_can_unpack,
    empty_requests_give_empty_answers,
    documents_change_only_from_the_expected_version,
    the_clock_is_near_this_machines_and_the_store_is_ready,
);

async fn bytes_come_back_as_they_were_written(store: &Fixture) {
    let every_byte = Bytes::from_iter((0..=255).cycle().take(100_000));
    let new_pages = vec![(u64::MAX, every_byte.clone()), (0, Bytes::new())];
    let full = Write { new_pages, ..put("{é} *", CommitId::ABSENT, every_byte.clone()) };
    let version = store.apply(commit_of([full, put("empty", CommitId::ABSENT, "")])).await;
    let stored = |record: &Bytes| Some(Stored { version, record: record.clone() });
    for handle in [&**store, &**store.shared()] {
        let records = handle.records(&[name("{é} *"), name("absent"), name("empty")]).await.unwrap();
        assert_eq!(records, [stored(&every_byte), None, stored(&Bytes::new())]);
        let pages = handle.pages(&[u64::MAX, 1, 0].map(|id| (name("{é} *"), id))).await.unwrap();
        assert_eq!(pages, [Some(every_byte.clone()), None, Some(Bytes::new())]);
    }
    store.apply(commit_of([Write { dropped_pages: vec![u64::MAX], ..put("{é} *", version, "") }])).await;
    assert_eq!(store.pages(&[(name("{é} *"), u64::MAX)]).await.unwrap(), [None]);
}

async fn one_of_many_racers_wins(store: &Fixture) {
    let last = store.store.partitions().len() - 1;
    let racers: Vec<_> =
        (0..8).map(|_| (store.store.dedicated(last).unwrap(), commit_of([create("a")]))).collect();
    let outcomes = join_all(racers.iter().map(|(handle, commit)| handle.commit(commit))).await;
    let won = racers
        .iter()
        .zip(outcomes)
        .filter(|(_, outcome)| *outcome.as_ref().unwrap() == CommitOutcome::Committed);
    assert_eq!(
        won.map(|((_, commit), _)| commit.id).collect::<Vec<_>>(),
        [store.record("a").await.unwrap().version]
    );
}

async fn a_conflict_changes_nothing_and_gives_every_current_record(store: &Fixture) {
    let version = store.apply(commit_of([create("a")])).await;
    let due = vec![moved(queue("app", ""), None, Some(1))];
    let innocent = Write { due, new_pages: vec![(1, "page".into())], ..create("new") };
    let writes = vec![innocent, put("a", CommitId(version.0 + 1), "lost"), put("gone", version, "lost")];
    let commit = Commit { writes, counters: vec![("seen".into(), 1)], ..block_of("bodies", &[1], 1) };
    let conflict = |write, current| Conflict { write, current, reserved: false };
    let conflicts = vec![conflict(1, Some(Stored { version, record: "a".into() })), conflict(2, None)];
    assert_eq!(store.commit(&commit).await.unwrap(), CommitOutcome::Conflicts(conflicts));
    assert_eq!(store.names("", None, 10).await.unwrap(), [name("a")]);
    assert_eq!(store.pages(&[(name("new"), 1)]).await.unwrap(), [None]);
    assert!(store.families().await.unwrap().is_empty() && store.counters().await.unwrap().is_empty());
    assert_eq!(store.history_size().await.unwrap(), 0);
}

async fn a_deleted_record_can_be_created_again_but_not_updated(store: &Fixture) {
    let first = store.apply(commit_of([create("a")])).await;
    store.apply(commit_of([Write { record: None, ..put("a", first, "") }])).await;
    assert_eq!(store.record("a").await, None);
    assert_ne!(store.commit(&commit_of([put("a", first, "late")])).await.unwrap(), CommitOutcome::Committed);
    let second = store.apply(commit_of([create("a")])).await;
    assert_eq!(store.record("a").await.unwrap().version, second);
}

async fn a_repeated_commit_is_applied_once(store: &Fixture) {
    let commit =
        Commit { writes: vec![create("a")], counters: vec![("seen".into(), 1)], ..block_of("b", &[], 1) };
    let version = store.apply(commit.clone()).await;
    let overwrite = commit_of([put("a", version, "another writer's")]);
    assert_eq!(store.shared().commit(&overwrite).await.unwrap(), CommitOutcome::Committed);
    store.apply(commit).await;
    assert_eq!(store.record("a").await.unwrap().version, overwrite.id);
    assert_eq!(store.counters().await.unwrap(), [("seen".into(), 1)]);
}

async fn a_commit_may_hold_more_values_than_lua_can_unpack(store: &Fixture) {
    let ids: Vec<_> = (0..9_000).map(|id| id.to_string()).collect();
    let waiting = |id: &String| Write { due: vec![moved(queue("app", ""), None, Some(1))], ..create(id) };
    let version = store.apply_eventually(commit_of(ids.iter().map(waiting))).await;
    assert_eq!(store.names("", None, usize::MAX).await.unwrap().len(), ids.len());
    let gone = |id: &String| Write {
        record: None,
        due: vec![moved(queue("app", ""), Some(1), None)],
        ..put(id, version, "")
    };
    store.apply_eventually(commit_of(ids.iter().map(gone))).await;
    assert!(store.names("", None, 1).await.unwrap().is_empty() && store.families().await.unwrap().is_empty());
}

async fn empty_requests_give_empty_answers(store: &Fixture) {
    store.apply(commit_of([])).await;
    store
        .apply(commit_of([Write { due: vec![moved(queue("app", ""), None, Some(1))], ..create("a") }]))
        .await;
    store.delete_blocks(&[]).await.unwrap();
    assert!(store.records(&[]).await.unwrap().is_empty() && store.pages(&[]).await.unwrap().is_empty());
    assert!(
        store.due(&[]).await.unwrap().is_empty()
            && store.block_parts(&[], Part::Notes).await.unwrap().is_empty()
    );
    assert!(
        store.heads("app", 0, 0).await.unwrap().is_empty()
            && store.names("", None, 0).await.unwrap().is_empty()
    );
}

async fn documents_change_only_from_the_expected_version(fixture: &Fixture) {
    let store = &fixture.store;
    let write = async |name, expected, value: Option<&[u8]>| {
        store.write_document("c", name, expected, value).await.unwrap()
    };
    assert_eq!(store.revision("c").await.unwrap(), 0);
    assert_eq!(write("a/é", 0, Some(b"\0\xff")).await, Some(1));
    assert_eq!(write("a/é", 0, Some(b"lost")).await, None);
    assert_eq!(write("a/1", 0, Some(b"")).await, Some(2));
    assert_eq!(write("b", 0, Some(b"b")).await, Some(3));
    let document = |name: &str, version, value| Document {
        name: name.into(),
        version,
        value: Bytes::from_static(value),
    };
    assert_eq!(
        store.documents("c", "a/").await.unwrap(),
        [document("a/1", 2, b""), document("a/é", 1, b"\0\xff")]
    );
    assert_eq!(write("b", 2, None).await, None);
    assert_eq!(write("b", 3, None).await, Some(4));
    assert_eq!((store.documents("c", "").await.unwrap().len(), store.revision("c").await.unwrap()), (2, 4));
    assert_eq!(store.documents_since("c", 1).await.unwrap(), [document("a/1", 2, b"")]);
    assert_eq!(store.documents("other", "").await.unwrap(), []);
}

async fn the_clock_is_near_this_machines_and_the_store_is_ready(fixture: &Fixture) {
    let (before, now, after) = (Timestamp::now(), fixture.store.now(), Timestamp::now());
    assert!(before - Duration::from_secs(2) <= now && now <= after + Duration::from_millis(5));
    fixture.store.check().await.unwrap();
    fixture.shared().scrub().await.unwrap();
}
