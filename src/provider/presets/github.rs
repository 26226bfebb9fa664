use super::HEX;
use crate::provider::preset::{Kind, Preset, Row, TieRule};
use crate::provider::scheme::SignatureSpec;

const EVENT: Row = Row { kind: Kind::Before('.'), ..Row::BASE };

/// Events about a resource that has an update time, and whose edits are snapshots.
const fn edited(events: &'static [&'static str], id: &'static str, time: &'static str) -> Row {
    Row {
        events,
        id: Some(id),
        detail: Some("{label.id|assignee.id|requested_reviewer.id|requested_team.id}"),
        time: Some(time),
        snapshots: &["*.edited"],
        ..EVENT
    }
}

const fn facts(events: &'static [&'static str], id: &'static str) -> Row {
    Row { events, id: Some(id), ..EVENT }
}

/// Jobs and checks have no update time, so all their events tie, and the status decides.
const SAME_TIME: Option<&str> = Some("0");

pub(super) const GITHUB: Preset = Preset {
    name: "github",
    signatures: &[SignatureSpec { header: "X-Hub-Signature-256", prefix: "sha256=", ..HEX }],
    headers: &[
        "x-github-hook-id",
        "x-github-hook-installation-target-id",
        "x-github-hook-installation-target-type",
        "x-github-enterprise-host",
        "x-github-enterprise-version",
    ],
    event_type: &["{header:x-github-event}.{action}", "{header:x-github-event}"],
    event_id: Some("{header:x-github-delivery}"),
    tenant: Some("{repository.id|organization.id|installation.id}"),
    changes: Some("changes"),
    rows: &[
        Row {
            time: Some("{repository.pushed_at}"),
            tie: TieRule::Chain("{before}", "{after}"),
            ..facts(&["push"], "{repository.id}:{ref}")
        },
        Row {
            tie: TieRule::Chain("{before}", "{after}"),
            snapshots: &["*.edited", "*.synchronize"],
            ..edited(&["pull_request.*"], "{pull_request.id}", "{pull_request.updated_at}")
        },
        edited(&["issues.*"], "{issue.id}", "{issue.updated_at}"),
        edited(&["discussion.*"], "{discussion.id}", "{discussion.updated_at}"),
        edited(&["milestone.*"], "{milestone.id}", "{milestone.updated_at}"),
        edited(&["repository.*"], "{repository.id}", "{repository.updated_at}"),
        edited(
            &["issue_comment.*", "pull_request_review_comment.*", "discussion_comment.*"],
            "{comment.id}",
            "{comment.updated_at}",
        ),
        Row {
            time: SAME_TIME,
            tie: TieRule::Status("{check_run.status}"),
            snapshots: &["*.completed"],
            ..facts(&["check_run.*"], "{check_run.id}")
        },
        Row {
            time: SAME_TIME,
            tie: TieRule::Status("{workflow_job.status}"),
            snapshots: &["*.queued", "*.waiting", "*.in_progress", "*.completed"],
            ..facts(&["workflow_job.*"], "{workflow_job.id}")
        },
        Row {
            time: Some("{workflow_run.updated_at}"),
            tie: TieRule::Status("{workflow_run.status}"),
            snapshots: &["*.in_progress"],
            ..facts(&["workflow_run.*"], "{workflow_run.id}:{workflow_run.run_attempt}")
        },
        Row {
            time: Some("{check_suite.updated_at}"),
            tie: TieRule::Status("{check_suite.status}"),
            snapshots: &["*.in_progress"],
            ..facts(&["check_suite.*"], "{check_suite.id}")
        },
        Row {
            time: Some("{updated_at}"),
            tie: TieRule::Status("{state}"),
            snapshots: &["*"],
            ..facts(&["status"], "{sha}:{context}")
        },
        facts(&["release.*"], "{release.id}"),
        facts(&["pull_request_review.*"], "{review.id}"),
        facts(&["deployment_status*"], "{deployment_status.id}"),
        facts(&["deployment*"], "{deployment.id}"),
        facts(&["projects_v2_item.*"], "{projects_v2_item.id}"),
        EVENT,
    ],
    ..Preset::BASE
};
