//! The Lua scripts, and the arguments of a commit.

use std::sync::LazyLock;

use foldhash::HashMap;
use redis::{Cmd, ToRedisArgs};

use super::block::Shelved;
use super::keys::{Joined, Keys, hex_id};
use crate::event::ObjectName;
use crate::store::{Commit, CommitId, Queue, Write};

/// Items in one command. Lua's `unpack` fails near 8,000 values.
const RUN: usize = 1_000;

pub(super) struct Script {
    pub(super) source: &'static str,
    hash: String,
}

macro_rules! script {
    ($file:literal) => {
        LazyLock::new(|| Script::new(concat!(include_str!("shelves.lua"), include_str!($file))))
    };
}

pub(super) static COMMIT: LazyLock<Script> = script!("commit.lua");
pub(super) static BLOCKS: LazyLock<Script> = script!("blocks.lua");
pub(super) static STORE: LazyLock<Script> = script!("store.lua");

impl Script {
    fn new(source: &'static str) -> Self {
        Self { source, hash: redis::Script::new(source).get_hash().to_owned() }
    }

    pub(super) fn call(&self, keys: &Keys, arguments: impl ToRedisArgs) -> Cmd {
        let mut call = redis::cmd("EVALSHA");
        call.arg(&self.hash).arg(1).arg(&keys.prefix).arg(arguments);
        call
    }
}

fn only_drains(commit: &Commit) -> bool {
    commit.pins.iter().all(|(_, change)| *change <= 0) && commit.writes.iter().all(Write::only_drains)
}

/// Adds runs of `head` followed by items, each of which is `width` arguments.
fn push_runs<T: ToRedisArgs>(call: &mut Cmd, head: &[&str], width: usize, items: &[T]) {
    for items in items.chunks(RUN) {
        call.arg(head.len() + width * items.len()).arg(head);
        for item in items {
            call.arg(item);
        }
    }
}

#[derive(Default)]
struct QueueChanges<'c> {
    added: Vec<(i64, &'c str)>,
    removed: Vec<&'c str>,
}

pub(super) fn commit_call(keys: &Keys, writer: &str, attempt: u64, commit: &Commit) -> Cmd {
    let writes = &commit.writes;
    let versions: Vec<u8> = writes.iter().flat_map(|write| write.expected.0.to_be_bytes()).collect();
    let reserves: Vec<u8> = writes.iter().map(|write| write.reserve.into()).collect();
    let mut call =
        COMMIT.call(keys, (writer, attempt, hex_id(commit.id), only_drains(commit), versions, reserves));
    let (own_pins, pins) = commit.net_pins();
    match &commit.block {
        Some(block) => call.arg(Shelved { id: commit.id, block, pins: own_pins }),
        None => call.arg(("", "")),
    };
    push_runs(&mut call, &[], 1, &writes.iter().map(|write| keys.record(&write.object)).collect::<Vec<_>>());
    call.arg(0);
    push_records(&mut call, keys, commit);
    push_pages(&mut call, keys, commit);
    push_queues(&mut call, keys, commit);
    for (block, change) in pins {
        call.arg((2, hex_id(block), change));
    }
    call.arg(0);
    for (name, change) in &commit.counters {
        call.arg((2, name.as_str(), change));
    }
    call.arg(0);
    call
}

fn push_records(call: &mut Cmd, keys: &Keys, commit: &Commit) {
    let version = commit.id.0.to_be_bytes();
    let mut set = Vec::with_capacity(commit.writes.len());
    let (mut created, mut deleted) = (Vec::new(), Vec::<&ObjectName>::new());
    for write in &commit.writes {
        let Some(record) = &write.record else {
            deleted.push(&write.object);
            continue;
        };
        set.push((keys.record(&write.object), Joined([&version, record])));
        if write.expected == CommitId::ABSENT {
            created.push(("0", write.object.as_str()));
        }
    }
    let names = keys.named("names");
    push_runs(call, &["MSET"], 2, &set);
    push_runs(call, &["ZADD", &names], 2, &created);
    push_runs(call, &["DEL"], 1, &deleted.iter().map(|object| keys.record(object)).collect::<Vec<_>>());
    push_runs(call, &["ZREM", &names], 1, &deleted.iter().map(|object| object.as_str()).collect::<Vec<_>>());
}

fn push_pages(call: &mut Cmd, keys: &Keys, commit: &Commit) {
    let (mut dropped, mut new) = (Vec::new(), Vec::new());
    for write in &commit.writes {
        dropped.extend(write.dropped_pages.iter().map(|id| keys.page(&write.object, *id)));
        new.extend(write.new_pages.iter().map(|(id, page)| (keys.page(&write.object, *id), &page[..])));
    }
    push_runs(call, &["DEL"], 1, &dropped);
    push_runs(call, &["MSET"], 2, &new);
}

/// Ends the section of commands, and adds that of the queues whose heads may have moved.
fn push_queues(call: &mut Cmd, keys: &Keys, commit: &Commit) {
    let mut queues = HashMap::<&Queue, QueueChanges<'_>>::default();
    for write in &commit.writes {
        for change in write.due.iter().filter(|change| change.from != change.to) {
            let changes = queues.entry(&change.queue).or_default();
            match change.to {
                Some(due) => changes.added.push((due.micros(), write.object.as_str())),
                None => changes.removed.push(write.object.as_str()),
            }
        }
    }
    let queues: Vec<_> =
        queues.into_iter().map(|(queue, changes)| (keys.due(queue), queue, changes)).collect();
    for (key, _, changes) in &queues {
        push_runs(call, &["ZREM", key], 1, &changes.removed);
        push_runs(call, &["ZADD", key], 2, &changes.added);
    }
    call.arg(0);
    for (key, queue, _) in &queues {
        call.arg((3, key, queue.family.as_str(), queue.group.as_str()));
    }
    call.arg(0);
}
