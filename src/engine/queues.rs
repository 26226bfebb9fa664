//! Which of the store's queues a lane is indexed in.
//!
//! A lane is named after its destination, and takes turns by tenant. A lane named `@family/member`,
//! such as a managed endpoint's, is one of many in a family, and takes turns by member.

use smol_str::format_smolstr;

use crate::event::{ObjectName, Text};
use crate::store::Queue;

const LEASES: &str = "@leases";
const DEAD: &str = "@dead/";

pub(crate) fn family_of(lane: &str) -> &str {
    lane.split_once('/').map_or(lane, |(family, _)| family)
}

/// Which of its family's many lanes this is.
pub(crate) fn member_of(lane: &str) -> Option<&str> {
    lane.split_once('/').map(|(_, member)| member)
}

/// Objects by when the lane next has something to run.
pub(crate) fn waiting(lane: &Text, object: &ObjectName) -> Queue {
    match lane.split_once('/') {
        Some((family, member)) => Queue { family: family.into(), group: member.into() },
        None if lane.starts_with('@') => Queue { family: lane.clone(), group: Text::default() },
        None => Queue { family: lane.clone(), group: object.tenant().into() },
    }
}

/// Objects by when the lane's oldest dead letter died.
pub(crate) fn dead(lane: &Text, object: &ObjectName) -> Queue {
    let Queue { family, group } = waiting(lane, object);
    Queue { family: dead_family(&family), group }
}

/// Objects by when their first lease ends.
pub(crate) fn leases() -> Queue {
    Queue { family: Text::new_static(LEASES), group: Text::default() }
}

pub(crate) fn is_leases(family: &str) -> bool {
    family == LEASES
}

pub(crate) fn dead_family(family: &str) -> Text {
    format_smolstr!("{DEAD}{family}")
}

/// The family whose dead letters this one holds.
pub(crate) fn dead_of(family: &str) -> Option<&str> {
    family.strip_prefix(DEAD)
}

/// The lane that a family's group stands for.
pub(crate) fn lane_of(family: &Text, group: &str) -> Text {
    if family.starts_with('@') && !group.is_empty() {
        format_smolstr!("{family}/{group}")
    } else {
        family.clone()
    }
}
