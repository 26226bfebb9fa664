//! Seeded commits, checked against plain maps.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

on_every_store!(records_names_queues_and_counters_follow_a_model);

async fn records_names_queues_and_counters_follow_a_model(store: &Fixture) {
    let mut model = Model::new(7);
    for _ in 0..4 {
        model.advance(store, 12).await;
        model.assert_matches(&**store).await;
    }
    model.assert_matches(&**store.shared()).await;
}

/// Some would share a key, or sort among one another's entries, if their parts were simply joined.
fn queues() -> [Queue; 6] {
    [("a", ""), ("a", "b:c"), ("a:b", "c"), ("a", "b"), ("a", "{é}\0"), ("@dead/a", "")]
        .map(|(a, b)| queue(a, b))
}

pub(super) struct Model {
    random: fastrand::Rng,
    records: BTreeMap<ObjectName, Stored>,
    due: BTreeMap<(Queue, ObjectName), Timestamp>,
    counters: BTreeMap<Text, i64>,
}

impl Model {
    pub(super) fn new(seed: u64) -> Self {
        let (records, due, counters) = Default::default();
        Self { random: fastrand::Rng::with_seed(seed), records, due, counters }
    }

    pub(super) async fn advance(&mut self, store: &Fixture, commits: usize) {
        for _ in 0..commits {
            let mut commit = commit_of([]);
            for id in
                (0..self.random.usize(1..120)).map(|_| self.random.u32(..2_000)).collect::<BTreeSet<_>>()
            {
                commit.writes.push(self.write(&id.to_string(), commit.id));
            }
            let (counter, change) = (Text::from(self.random.u8(..3).to_string()), self.random.i64(-2..3));
            *self.counters.entry(counter.clone()).or_default() += change;
            commit.counters.push((counter, change));
            store.apply_eventually(commit).await;
        }
    }

    fn write(&mut self, id: &str, version: CommitId) -> Write {
        let expected = self.records.remove(&name(id)).map_or(CommitId::ABSENT, |stored| stored.version);
        let record = (self.random.u8(..5) > 0).then(|| Bytes::from(id.repeat(self.random.usize(..100))));
        let mut write = Write { record: record.clone(), ..put(id, expected, "") };
        self.records.extend(record.map(|record| (name(id), Stored { version, record })));
        for queue in queues() {
            let times =
                [Timestamp::ZERO, Timestamp::NEVER, Timestamp::from_micros(self.random.i64(1..1 << 53))];
            let to = self.random.choice(times).filter(|_| write.record.is_some() && self.random.u8(..4) == 0);
            let from = self.due.remove(&(queue.clone(), name(id)));
            self.due.extend(to.map(|to| ((queue.clone(), name(id)), to)));
            write.due.push(DueChange { queue, from, to });
        }
        write
    }

    pub(super) async fn assert_matches(&self, store: &dyn Partition) {
        let all: Vec<_> = (0..2_000).map(|id| name(&id.to_string())).collect();
        let records: Vec<_> = all.iter().map(|name| self.records.get(name).cloned()).collect();
        assert!(eventually(async || store.records(&all).await).await == records, "the records differ");
        for prefix in ["", "1", "19/", "x"] {
            let mut names = Vec::new();
            while let page @ [_, ..] = &store.names(prefix, names.last(), 97).await.unwrap()[..] {
                names.extend_from_slice(page);
            }
            assert!(names.iter().eq(self.records.keys().filter(|name| name.as_str().starts_with(prefix))));
        }
        let mut counters = store.counters().await.unwrap();
        counters.sort();
        assert!(counters.into_iter().eq(self.counters.clone().into_iter().filter(|(_, sum)| *sum != 0)));
        self.assert_queues_match(store).await;
    }

    async fn assert_queues_match(&self, store: &dyn Partition) {
        let mut heads = BTreeMap::<Text, Vec<Head>>::new();
        for queue in queues() {
            let entries = self.due.iter().filter(|((its_queue, _), _)| *its_queue == queue);
            let mut entries: Vec<_> =
                entries.map(|((_, object), due)| DueEntry { object: object.clone(), due: *due }).collect();
            entries.sort_by_key(|entry| (entry.due, entry.object.clone()));
            let queries = [(0, usize::MAX), (3, 5)].map(|(offset, limit)| DueQuery {
                queue: queue.clone(),
                from: None,
                offset,
                limit,
            });
            assert_eq!(store.due(&queries).await.unwrap(), [&entries[..], &entries[3..8]]);
            let later = entries.partition_point(|entry| entry.due < entries[4].due);
            let from = DueQuery { queue: queue.clone(), from: Some(entries[4].due), offset: 1, limit: 2 };
            assert_eq!(store.due(&[from]).await.unwrap(), [&entries[later + 1..later + 3]]);
            heads.entry(queue.family).or_default().push(Head { group: queue.group, due: entries[0].due });
        }
        assert!(store.families().await.unwrap().iter().eq(heads.keys()));
        for (family, mut heads) in heads {
            heads.sort_by_key(|head| (head.due, head.group.clone()));
            assert_eq!(store.heads(&family, 0, 10).await.unwrap(), heads);
            assert_eq!(store.heads(&family, 1, 2).await.unwrap(), heads[1..heads.len().min(3)]);
        }
    }
}

on_every_store!(a_groups_head_follows_its_earliest_entry);

async fn a_groups_head_follows_its_earliest_entry(store: &Fixture) {
    let entry = |id, version, group, from, to| Write {
        due: vec![moved(queue("app", group), from, to)],
        ..put(id, version, "")
    };
    let heads = async || {
        let heads = store.heads("app", 0, 10).await.unwrap();
        heads.iter().map(|head| format!("{}@{}", head.group, head.due.micros())).collect::<Vec<_>>()
    };
    let new = [("a", "x", 1), ("b", "x", 5), ("c", "y", 3)];
    let first = store
        .apply(commit_of(new.map(|(id, group, due)| entry(id, CommitId::ABSENT, group, None, Some(due)))))
        .await;
    assert_eq!(heads().await, ["x@1", "y@3"]);
    let second = store.apply(commit_of([entry("a", first, "x", Some(1), Some(9))])).await;
    assert_eq!(heads().await, ["y@3", "x@5"]);
    store
        .apply(commit_of([entry("b", first, "x", Some(5), None), entry("c", first, "y", Some(3), None)]))
        .await;
    assert_eq!(heads().await, ["x@9"]);
    store.apply(commit_of([entry("a", second, "x", Some(9), None)])).await;
    assert!(heads().await.is_empty() && store.families().await.unwrap().is_empty());
}
