//! The shape of a sender's entry. Its strings are templates and globs, as in the configuration file.

use super::handshake::Handshake;
use super::scheme::{Scheme, SignatureSpec};

#[derive(Debug)]
pub(crate) struct Preset {
    pub(crate) name: &'static str,
    pub(super) signatures: &'static [SignatureSpec<'static>],
    pub(crate) handshake: Handshake,
    /// What its SDK reads, besides the headers that the templates here name.
    pub(crate) headers: &'static [&'static str],
    /// A body is an array of events.
    pub(crate) sends_arrays: bool,
    /// It describes no one sender, so a source's own templates say what its events are.
    pub(crate) is_open: bool,
    /// The first template that has a value.
    pub(super) event_type: &'static [&'static str],
    pub(super) event_id: Option<&'static str>,
    /// The event id counts only beside an object id, since otherwise it may be the object's.
    pub(super) event_id_needs_object: bool,
    pub(super) tenant: Option<&'static str>,
    /// A field that is `false` in test mode, whose objects must not meet live ones.
    pub(super) live_mode: Option<&'static str>,
    /// The time of an event whose row gives none.
    pub(super) time: Option<&'static str>,
    /// A finer time than the body's, which breaks ties.
    pub(super) trigger_time: Option<&'static str>,
    /// The path of an event's old values.
    pub(super) changes: Option<&'static str>,
    /// The path of the object that they belong to, where they decide ties.
    pub(super) state: Option<&'static str>,
    pub(super) at_once: &'static [&'static str],
    /// Deletions whose names do not say so in the usual words.
    pub(super) deletions: &'static [&'static str],
    /// The first that matches says what an event is about. With none, it is about no object.
    pub(super) rows: &'static [Row],
}

impl Preset {
    pub(super) const BASE: Self = Self {
        name: "",
        signatures: &[],
        handshake: Handshake::None,
        headers: &[],
        sends_arrays: false,
        is_open: false,
        event_type: &[],
        event_id: None,
        event_id_needs_object: false,
        tenant: None,
        live_mode: None,
        time: None,
        trigger_time: None,
        changes: None,
        state: None,
        at_once: &[],
        deletions: &[],
        rows: &[],
    };

    pub(crate) fn scheme(&self) -> Scheme {
        Scheme::of_preset(self.signatures)
    }
}

/// What a group of event types is about.
#[derive(Debug)]
pub(super) struct Row {
    pub(super) events: &'static [&'static str],
    /// A field, and a glob that it must match.
    pub(super) when: Option<(&'static str, &'static str)>,
    pub(super) kind: Kind<&'static str>,
    pub(super) id: Option<&'static str>,
    /// What an event is about within its object, such as one label. It joins the id when a rule
    /// collapses such events by type, so that one label's event does not replace another's.
    pub(super) detail: Option<&'static str>,
    pub(super) time: Option<&'static str>,
    pub(super) tie: TieRule<&'static str>,
    pub(super) snapshots: &'static [&'static str],
}

impl Row {
    /// Every event, about no object.
    pub(super) const BASE: Self = Self {
        events: &["*"],
        when: None,
        kind: Kind::BeforeLastDot,
        id: None,
        detail: None,
        time: None,
        tie: TieRule::None,
        snapshots: &[],
    };
}

/// Where the kind of an event's resource comes from.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind<T> {
    /// The type up to its last dot.
    BeforeLastDot,
    /// The type up to the first of this character.
    Before(char),
    /// A template, or `BeforeLastDot` where that has no value.
    Named(T),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum TieRule<T> {
    None,
    /// The rank of a status, which only moves forward.
    Status(T),
    /// The states before and after the event.
    Chain(T, T),
    /// The preset's `changes` and `state`.
    Bodies,
}
